"""The blocking and asyncio clients, and the transports that carry their requests."""
