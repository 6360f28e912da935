"""Plans jobs, reserves their memory, and runs them on a backend. It knows no HTTP or names."""
