"""The executor on many machines, over Dask. Nothing outside this folder imports Dask.

The gateway (`gateway`, `link`, `splitting`) sends `payloads` of jobs to each `worker`, which runs
them on an ordinary executor (`tasks`). The `scheduler` places them and keeps the `copies`.
"""
