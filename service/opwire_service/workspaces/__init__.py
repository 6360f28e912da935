"""What callers leave on the server between requests, as it stands in memory."""
