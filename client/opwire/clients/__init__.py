"""The clients, and the transports that carry their ops."""
