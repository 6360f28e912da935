"""The suites' servers. `launch` starts them, and the other modules run inside them."""

HOST = "127.0.0.1"
