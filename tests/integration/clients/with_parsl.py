"""A chain of tasks on a block of two nodes, whose workers srun starts."""

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SrunLauncher
from parsl.providers import SlurmProvider


@parsl.python_app
def add_nodes(total):
    import os

    return total + int(os.environ["SLURM_JOB_NUM_NODES"])


provider = SlurmProvider("nvgpu", nodes_per_block=2, launcher=SrunLauncher(), walltime="00:10:00")
executor = HighThroughputExecutor(provider=provider, address="127.0.0.1", max_workers_per_node=1)
with parsl.load(parsl.Config(executors=[executor], usage_tracking=0)):
    assert add_nodes(add_nodes(1)).result() == 5
    (status,) = provider.status(list(provider.resources))
    assert status.state.name == "RUNNING"
print("done")
