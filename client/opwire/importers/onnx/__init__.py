"""Imports ONNX models. Only this package imports `onnx`."""
