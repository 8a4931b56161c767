kind: dask
address: null   # null: a cluster on this machine
wait: 30        # seconds to wait for the scheduler, and for a worker
