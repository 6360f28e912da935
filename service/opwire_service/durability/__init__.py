"""Saves workspaces to the state folder, and loads them again."""
