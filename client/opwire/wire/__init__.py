"""The two forms of a message, JSON and binary. Nothing here does I/O."""
