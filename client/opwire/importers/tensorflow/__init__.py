"""Imports TensorFlow models. Only this package imports `tensorflow`."""
