"""Reads a request's JSON into jobs, each with the way from its outputs to an answer."""
