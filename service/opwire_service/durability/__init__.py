"""Workspaces on their way to the state folder, and back."""
