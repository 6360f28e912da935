"""The Open Inference Protocol over gRPC. It shares its guards and its models with /v2."""
