"""Times each command on each kind of target, at a usual size and at ten times that."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from commands import IMPOSSIBLE, POSSIBLE, ROOT, median_ms
from engine import engine, seconds
from forecasts import write_busy_snapshot
from slurm_lab import SYSTEM_PATH, Lab, Node
from ssh_lab import set_up_client, sshd

Env = dict[str, str]
Target = Callable[[Path, int], AbstractContextManager[Env]]
NODES, JOBS = 500, 2_000
ENV = {"PATH": f"{ROOT}/build/release:{SYSTEM_PATH}"}
JOB = "-G1 -C 'cuda&fp64' -t60 -o /dev/null --wrap=true"
ANYWHERE = {
    "gpus": "gpus",
    "nodes": "nodes",
    "fit": f"fit {POSSIBLE}",
    "fit, with fixes": f"fit {IMPOSSIBLE}",
    "fit --model": "fit --model 70B --for vllm",
    "toolchain": "toolchain a100",
    "submit --dry-run": f"submit --dry-run {JOB}",
    "submit --each gpu --dry-run": f"submit --each gpu --dry-run {JOB}",
    "complete": "complete zsh 'hetq fit -C '",
}
WITH_JOBS = {"jobs": "jobs", "why": f"why {JOBS // 2}", "usage": "usage"}
LIVE = {"submit": f"submit --hold {JOB}", "update": f"update {JOBS // 2} -t 50"}
ON_FILES = {"rehearse": "rehearse {HETQ_ON} true", "simulate": "simulate {TRACE}"}
ON_SLURM_DATA = {"site import": "site import {HETQ_ON}"}
ON_SITE = {f"site {name}": f"site {name} {{HETQ_ON}}" for name in ("check", "slurm-conf", "docs")}


@contextmanager
def snapshot(work: Path, scale: int) -> Iterator[Env]:
    folder = work / f"snapshot{scale}"
    if not folder.exists():
        write_busy_snapshot(folder, NODES * scale, JOBS * scale)
    yield ENV | {"HETQ_HOME": str(work), "HETQ_ON": str(folder), "TRACE": f"{folder}/sacct.txt"}


@contextmanager
def site_file(work: Path, scale: int) -> Iterator[Env]:
    with snapshot(work, scale) as env:
        seconds(f"hetq site import $HETQ_ON >{work}/site{scale}.toml 2>/dev/null", env)
        yield env | {"HETQ_ON": f"{work}/site{scale}.toml"}


@contextmanager
def slurm_conf(work: Path, scale: int) -> Iterator[Env]:
    with site_file(work, scale) as env:
        folder = work / f"conf{scale}"
        seconds(f"hetq site slurm-conf $HETQ_ON -o {folder} --yes 2>/dev/null", env)
        (folder / "slurm.conf").write_text(
            "Include hetq-nodes.conf\nInclude hetq-partitions.conf\n"
        )
        yield env | {"HETQ_ON": f"{folder}/slurm.conf"}


def fill_queue(command: str, scale: int, env: Env) -> None:
    """Jobs of a thousand shapes, which wait behind the first."""
    flags = (f"-G{1 + n % 4} -t{10 + n % 250} --mem=1G\n" for n in range(JOBS * scale))
    argv = ["xargs", "-L1", *command.split(), "-o", "/dev/null", "--wrap=sleep 3000"]
    subprocess.run(argv, input="".join(flags), text=True, env=env, check=True, capture_output=True)


@contextmanager
def one_machine(_: Path, scale: int) -> Iterator[Env]:
    with engine(8, gpus=4) as env:
        fill_queue("hetq submit", scale, env)
        yield env
        seconds("$(hetq slurm-path)/scancel --me", env)


@contextmanager
def real_slurm(work: Path, scale: int) -> Iterator[Env]:
    """One node has a slurmd. The others are drained."""
    others = f"NodeName=n[1-{NODES * scale}] NodeAddr=127.0.0.1 Port=1 CPUs=16 RealMemory=64000"
    lines = [f"{others} Gres=gpu:t4:4 State=DRAIN", "PartitionName=gpu Nodes=ALL Default=YES"]
    quiet = {"SchedulerParameters": "defer", "SlurmdTimeout": 0, "MaxJobCount": 10**6}
    with Lab([Node("a1", gpus={"a100": 4})], lines, **quiet) as lab:
        env = lab.env | ENV | {"HETQ_HOME": str(work), "HOME": str(work), "HETQ_ON": "slurm"}
        fill_queue("sbatch", scale, env)
        yield env


@contextmanager
def over_ssh(work: Path, scale: int) -> Iterator[Env]:
    """With a new connection for each call."""
    (folder := work / f"ssh{scale}").mkdir()
    set_up_client(folder)
    with real_slurm(work, scale) as env, sshd(folder, "login", env):
        yield env | {"PATH": f"{folder}/bin:{env['PATH']}", "HETQ_ON": "ssh://login"}


def time_target(name: str, target: Target, work: Path, commands: dict[str, str]) -> None:
    times: dict[str, list[float]] = {label: [] for label in commands}
    for scale in (1, 10):
        with target(work, scale) as env:
            for label, words in commands.items():
                command = "hetq " + words.format_map(env)
                status = int(IMPOSSIBLE in words)
                times[label].append(median_ms(command, env, status, runs=3))
    for label, (usual, tenfold) in times.items():
        print(f"| {name} | `{label}` | {usual:,.1f} | {tenfold:,.1f} | {tenfold / usual:.1f} |")


def main() -> None:
    print("| Target | Command | Usual, ms | Tenfold | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        time_target("Site file", site_file, work, ANYWHERE | ON_FILES | ON_SITE)
        time_target("`slurm.conf`", slurm_conf, work, ANYWHERE | ON_FILES | ON_SLURM_DATA)
        time_target("Snapshot", snapshot, work, ANYWHERE | WITH_JOBS | ON_FILES | ON_SLURM_DATA)
        time_target("One machine", one_machine, work, ANYWHERE | WITH_JOBS | LIVE)
        for name, target in (("Slurm", real_slurm), ("Slurm over ssh", over_ssh)):
            time_target(name, target, work, ANYWHERE | WITH_JOBS | LIVE | ON_SLURM_DATA)


if __name__ == "__main__":
    main()
