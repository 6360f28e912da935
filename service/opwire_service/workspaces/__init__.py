"""What callers leave on the server between requests. All of it lives in memory."""
