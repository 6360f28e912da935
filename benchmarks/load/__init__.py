"""A shared server under load, overload and faults. Everything stays on loopback."""
