"""What the operator decides: settings, limits and keys."""
