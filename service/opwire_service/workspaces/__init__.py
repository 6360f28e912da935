"""The tensors and graphs that callers keep on the server between requests, in memory."""
