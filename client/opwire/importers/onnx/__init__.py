"""ONNX models, read by the `onnx` package."""
