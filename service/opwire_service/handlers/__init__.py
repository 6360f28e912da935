"""Turns a request's JSON into jobs, and the jobs' outputs into an answer."""
