"""Running fits: on this machine, on Dask, or as a launcher's jobs."""
