"""Where an operation runs: in line, in a worker process, or on a Dask cluster."""
