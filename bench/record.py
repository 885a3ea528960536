"""Runs a random workload on real Slurm, and saves snapshots and accounting for forecasts.py.

    bench/run record FOLDER SEED

It takes about half an hour. The nodes are VACC's, with stand-in GPUs, and the jobs sleep.
"""

import math
import random
import sys
import time
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from commands import ROOT
from slurm_lab import Lab, from_site_file, wait_for

SCHEDULER = (
    "bf_interval=5,bf_resolution=5,batch_sched_delay=0,sched_min_interval=0,sched_interval=5"
)
COLUMNS = (
    "JobIDRaw,JobName,User,Account,Partition,Submit,Start,End,State,Timelimit,NNodes,NCPUS,"
    "ReqTRES,AllocTRES,NodeList,Constraints"
)
# A constraint, the most GPUs that one node has for it, and its share of the applications.
WISHES = [
    ("GPU_ANY", 4, 13),
    ("GPU_SKU:H200", 8, 7),
    ("GPU_FP:FP64", 8, 6),
    ("GPU_MEM:96GB|GPU_MEM:140GB", 4, 5),
    ("GPU_SKU:H100", 2, 3),
    ("GPU_SKU:A100", 2, 2),
    ("GPU_SKU:RTX6000", 4, 2),
    ("GPU_SKU:H200_SXM", 4, 2),
]
SUBMIT_SECONDS = 1000
GPUS_OFFERED = 155


@dataclass
class Application:
    flags: list[str]
    gpus: int
    seconds: float
    minutes: int


def applications(chance: random.Random) -> list[Application]:
    made: list[Application] = []
    for constraint, most, count in WISHES:
        for _ in range(count):
            gpus = chance.choice([n for n in (1, 1, 1, 2, 2, 2, 4, 4, 8) if n <= most])
            seconds = chance.uniform(25, 150)
            minutes = math.ceil(seconds * chance.uniform(2, 6) / 60)
            flags = [f"-Japp{len(made)}", f"-C{constraint}", f"--gres=gpu:{gpus}", f"-t{minutes}"]
            flags += ["-N1", f"-c{4 * gpus}", f"--mem={32 * gpus}G", "-o/dev/null"]
            made.append(Application(flags, gpus, seconds, minutes))
    return made


def accounting(lab: Lab, *filters: str) -> str:
    argv = ["sacct", "-aXP", "-Snow-1day", "-Enow", f"-o{COLUMNS}", *filters]
    return str(lab.run(*argv).stdout)


def save_snapshot(lab: Lab, folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / "now.txt").write_text(f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%S}\n")
    for kind in ("job", "node", "partition", "config"):
        shown = lab.run("scontrol", "-a", "-d", "-o", "show", kind).stdout
        (folder / f"scontrol-show-{kind}.txt").write_text(shown)
    (folder / "sacct.txt").write_text(accounting(lab, "--state=CD"))


def main(folder: Path, seed: int) -> None:
    chance = random.Random(seed)
    choices = applications(chance)
    rate = GPUS_OFFERED * len(choices) / sum(each.gpus * each.seconds for each in choices)
    nodes, partitions = from_site_file(ROOT / "examples/vacc.toml")
    with Lab(nodes, partitions, accounting=True, SchedulerParameters=SCHEDULER, MinJobAge=2) as lab:
        lab.env["TZ"] = "UTC"
        began, due = time.monotonic(), 0.0
        snapshots = list(range(240, SUBMIT_SECONDS, 120))
        while (due := due + chance.expovariate(rate)) < SUBMIT_SECONDS:
            time.sleep(max(0.0, began + due - time.monotonic()))
            job = chance.choice(choices)
            seconds = min(job.seconds * chance.lognormvariate(0, 0.3), job.minutes * 60 - 2)
            lab.run("sbatch", *job.flags, f"--wrap=exec sleep {seconds:.1f}")
            if snapshots and due >= snapshots[0]:
                save_snapshot(lab, folder / f"at-{snapshots.pop(0):04}")
        while lab.run("squeue", "-h").stdout:
            time.sleep(5)
        wait_for(lambda: "RUNNING" not in accounting(lab), "accounting")
        (folder / "sacct.txt").write_text(accounting(lab))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
