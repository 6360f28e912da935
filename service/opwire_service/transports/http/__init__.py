"""The HTTP edge. It translates requests for the executor, and its outcomes into replies."""
