"""The ops that are formulas over others, and that no primitive's gradient rule needs."""
