"""Runs jobs on many machines, over Dask. Nothing outside this package imports Dask.

The `gateway` is the server's executor. It splits a request's jobs into groups (`splitting`), and
sends each to a `worker` as one Dask task (`delivery`, `payloads`). The worker runs it on an
ordinary executor (`tasks`). Plugins in the `scheduler` handle `placement` and `replication`.
"""
