"""The machinery that turns a class with a few fields into an op."""
