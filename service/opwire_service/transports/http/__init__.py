"""The HTTP transport. It turns requests into calls on the service, and answers into responses."""
