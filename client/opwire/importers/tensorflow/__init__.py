"""Reads TensorFlow's graphs. Only this package imports TensorFlow."""
