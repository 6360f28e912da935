"""How requests share threads and memory, so that no tenant starves another."""
