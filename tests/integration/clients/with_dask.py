"""Two workers that start as jobs, share a sum, and are cancelled."""

import os

from dask_jobqueue import SLURMCluster
from distributed import Client

local = {"host": "127.0.0.1", "dashboard_address": None}
with SLURMCluster(
    cores=1,
    memory="1GB",
    queue="nvgpu",
    walltime="00:10:00",
    log_directory="logs",
    scheduler_options=local,
    worker_extra_args=["--host", "127.0.0.1", "--no-dashboard"],
) as cluster:
    cluster.scale(jobs=2)
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=90)
        assert client.submit(sum, client.map(abs, range(-5, 0))).result() == 15
        assert sorted(client.run(os.getenv, "SLURM_JOB_ID").values()) == ["1", "2"]
print("done")
