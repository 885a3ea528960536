"""An array, a job of several tasks, a failure, and a job that checkpoints when it is preempted."""

import time
from pathlib import Path

import submitit


class Resumable(submitit.helpers.Checkpointable):
    def __call__(self):
        if Path("begun").exists():
            return "resumed"
        Path("begun").touch()
        time.sleep(120)


def place():
    job = submitit.JobEnvironment()
    return job.global_rank, job.node, job.num_tasks


executor = submitit.AutoExecutor("logs", cluster="slurm")
executor.update_parameters(timeout_min=10, gpus_per_node=1, slurm_array_parallelism=2)
squares = executor.map_array(pow, [1, 2, 3], [2, 2, 2])
failing = executor.submit(divmod, 1, 0)
preempted = executor.submit(Resumable())
executor.update_parameters(nodes=2, tasks_per_node=2)
spread = executor.submit(place)

while not Path("begun").exists():
    time.sleep(0.1)
preempted._interrupt()
assert [job.result() for job in squares] == [1, 4, 9]
assert spread.results() == [(0, 0, 4), (1, 0, 4), (2, 1, 4), (3, 1, 4)]
assert "ZeroDivisionError" in str(failing.exception())
assert preempted.result() == "resumed"
assert failing.get_info("force")["State"] == "FAILED"
print("done")
