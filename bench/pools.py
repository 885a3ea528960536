"""Replays one- to eight-GPU jobs on COSMA's CerIO pool, and on the best fixed layout."""

import json
import random
import subprocess
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from commands import ROOT

JOBS = 2000
SIZES = {1: 50, 2: 25, 4: 15, 8: 10}
MEAN_RUN_S = 3600


def make_trace(load: float, cpus: int) -> str:
    """Poisson arrivals and exponential run times, which ask for that share of the eight GPUs."""
    draw = random.Random(1)
    mean_size = sum(size * share for size, share in SIZES.items()) / sum(SIZES.values())
    now = datetime(2026, 1, 1)
    rows = ["JobID|Submit|ElapsedRaw|Timelimit|Partition|NNodes|ReqTRES"]
    for number in range(1, JOBS + 1):
        now += timedelta(seconds=round(draw.expovariate(8 * load / mean_size / MEAN_RUN_S)))
        run = 60 + round(draw.expovariate(1 / (MEAN_RUN_S - 60)))
        (gpus,) = draw.choices(list(SIZES), list(SIZES.values()))
        tres = f"cpu={cpus},gres/gpu={gpus},node=1"
        rows.append(f"{number}|{now.isoformat()}|{run}|{run // 30 + 1}:00|dine2|1|{tres}")
    return "\n".join(rows)


def main() -> None:
    print("| Load | CPUs a job | Layout | Mean wait, min | p90 | GPU use | Both replays, s |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        site, trace = Path(work, "site.toml"), Path(work, "trace.txt")
        cosma = (ROOT / "examples/cosma.toml").read_text()
        site.write_text(cosma.replace('state = "draining"\n', ""))
        for load, cpus in ((0.3, 8), (0.6, 8), (0.3, 32), (0.6, 32), (0.3, 64), (0.6, 64)):
            trace.write_text(make_trace(load, cpus))
            argv = [f"{ROOT}/build/release/hetq", "simulate", str(trace), f"--on={site}", "--json"]
            start = time.monotonic()
            report = json.loads(subprocess.run(argv, check=True, capture_output=True).stdout)
            took = time.monotonic() - start
            for each in report["scenarios"]:
                hours = sum(gpu["gpu_hours"] for gpu in each["gpus"])
                print(
                    f"| {load:.0%} | {cpus} | {each['name']} | {each['mean_wait_s'] / 60:.0f} "
                    f"| {each['p90_wait_s'] / 60:.0f} | {hours * 3600 / each['span_s'] / 8:.0%} "
                    f"| {took:.2f} |"
                )


if __name__ == "__main__":
    main()
