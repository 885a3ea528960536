"""Times the one-machine engine beside task-spooler and Slurm, with trivial jobs and equal slots."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from commands import ROOT, median_ms
from slurm_lab import SYSTEM_PATH, Lab, Node, wait_for

Env = dict[str, str]
CORES = len(os.sched_getaffinity(0))
WIDE = 512  # Slurm is at its fastest with many slots.
ROUNDS = 5
JOB = "-o /dev/null --wrap=true"
QUEUED = 100_000
TUNED = (
    "batch_sched_delay=0,sched_min_interval=0,sched_interval=1,default_queue_depth=10000,"
    "max_sched_time=10"
)


def seconds(script: str, env: Env) -> float:
    began = time.perf_counter()
    subprocess.run(["sh", "-ec", script], env=env, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def repeated(count: int, command: str) -> str:
    return f"i=0; while [ $i -lt {count} ]; do {command}; i=$((i + 1)); done"


@contextmanager
def engine(slots: int, shared: bool = False, gpus: int = 0) -> Iterator[Env]:
    # Not in /tmp, which may be in memory: the times include syncing to disk.
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as home:
        site = f'version = 1\n[[node]]\nnames = "localhost"\ncpus = {slots}\n'
        if gpus:
            site += f'gpus = [{{model = "a100-sxm-80gb", count = {gpus}, stand_in = true}}]\n'
        Path(home, "site.toml").write_text(site)
        env = {"PATH": f"{ROOT}/build/release:{SYSTEM_PATH}", "HETQ_HOME": home, "HETQ_ON": "local"}
        argv = ["hetq", "daemon", *([] if shared else ["--personal"])]
        with subprocess.Popen(argv, env=env, stderr=subprocess.PIPE) as daemon:
            assert daemon.stderr and b"serving" in daemon.stderr.readline()
            try:
                yield env | {"DAEMON": str(daemon.pid)}
            finally:
                daemon.terminate()


@contextmanager
def spooler(slots: int) -> Iterator[Env]:
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        env = {"PATH": SYSTEM_PATH, "TS_SOCKET": f"{folder}/socket", "TS_SLOTS": str(slots)}
        seconds("tsp", env)
        try:
            yield env
        finally:
            seconds("tsp -K", env)


def array_rate(slots: int, shared: bool = False, count: int = 5000) -> float:
    with engine(slots, shared) as env:
        return count / seconds(f"hetq submit --wait --array=1-{count} {JOB}", env)


def one_by_one_rate(slots: int, count: int = 2000) -> float:
    with engine(slots) as env:
        script = repeated(count, f"hetq submit {JOB}") + f"; hetq submit --exclusive --wait {JOB}"
        return count / seconds(script, env)


def spooler_rate(slots: int, count: int = 2000) -> float:
    with spooler(slots) as env:
        return count / seconds(repeated(count, "tsp -n true") + "; tsp -n -f true", env)


def xargs_rate(count: int = 5000) -> float:
    script = f"seq {count} | xargs -P{CORES} -n1 /bin/sh -c true"
    return count / seconds(script, {"PATH": SYSTEM_PATH})


def interleaved(trials: dict[str, Callable[[], float]]) -> dict[str, float]:
    """Each trial's median. They take turns, so that a slow spell of the machine falls on all."""
    rounds = [{name: trial() for name, trial in trials.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(each[name] for each in rounds) for name in trials}


def on_slurm(slots: int, count: int) -> tuple[float, float]:
    """An array's jobs per second, and the milliseconds of `srun true`."""
    node = Node("n1", cpus=slots, memory=1000 * slots)
    partition = "PartitionName=all Nodes=ALL Default=YES"
    with Lab([node], [partition], SchedulerParameters=TUNED, MaxArraySize=count + 1) as lab:
        began = time.perf_counter()
        seconds(f"sbatch --array=1-{count} {JOB}", lab.env)
        # sbatch --wait looks only every few seconds.
        wait_for(lambda: not lab.run("squeue", "-h").stdout, "the array", 600)
        return count / (time.perf_counter() - began), median_ms("srun true", lab.env)


def resident_mb(pid: str) -> float:
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


def cpu_ms(pid: str) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e6


def with_long_queue(label: str, fill: str) -> None:
    with engine(1) as env:
        seconds("hetq submit -o /dev/null --wrap='sleep 3600'", env)
        try:
            before = median_ms(f"hetq submit {JOB}", env, runs=200)
            seconds(fill, env)
            after = median_ms(f"hetq submit {JOB}", env, runs=200)
            listing = median_ms("hetq jobs", env, runs=3)
            used = cpu_ms(env["DAEMON"])
            time.sleep(10)
            idle = cpu_ms(env["DAEMON"]) - used
            memory = resident_mb(env["DAEMON"])
            figures = f"{before:.2f} | {after:.2f} | {listing:.0f} | {memory:.0f} | {idle:.1f}"
            print(f"| {label} | {figures} |", flush=True)
        finally:
            seconds("$(hetq slurm-path)/scancel --me", env)


def main() -> None:
    trials: dict[str, Callable[[], float]] = {"`xargs`, with no queue": xargs_rate}
    for slots in (CORES, WIDE):
        trials |= {
            f"task-spooler, {slots} slots": partial(spooler_rate, slots),
            f"hetq one by one, {slots} slots": partial(one_by_one_rate, slots),
            f"hetq array, {slots} slots": partial(array_rate, slots),
        }
    if os.getuid() == 0:
        trials[f"hetq array with cgroups, {CORES} slots"] = lambda: array_rate(CORES, True, 500)
    rates = interleaved(trials)
    rates[f"Slurm array, {CORES} slots"], _ = on_slurm(CORES, 40)
    rates[f"Slurm array, {WIDE} slots"], srun = on_slurm(WIDE, 2000)
    print("| Queue | Jobs per second |\n|---|---|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:,.0f} |")

    print("\n| Command | Median, ms |\n|---|---|")
    with engine(CORES) as env:
        print(f"| `hetq run true` | {median_ms('hetq run true', env):.1f} |")
        print(f"| Slurm's `srun true` | {srun:.1f} |")
        rehearsal = median_ms("hetq rehearse examples/discovery.toml true", env)
        print(f"| `hetq rehearse examples/discovery.toml true` | {rehearsal:.1f} |")

    print(f"\n| {QUEUED:,} jobs queued | `submit` before, ms | after, ms | `jobs`, ms", end="")
    print(" | Daemon's peak, MB | Its CPU in 10 idle s, ms |\n|---|---|---|---|---|---|")
    with_long_queue("One array", f"hetq submit --array=1-{QUEUED} {JOB}")
    varied = f"hetq submit -J job$i -t $((i % 1000 + 1)) --mem=$((i % 997 + 1)) {JOB}"
    with_long_queue("Single jobs, no two alike", repeated(QUEUED, varied))


if __name__ == "__main__":
    main()
