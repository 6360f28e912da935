"""The ways that a request reaches the service. Each only translates."""
