"""Checked work, planned, admitted and run on a backend. It knows nothing of HTTP or names."""
