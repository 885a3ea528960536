"""Scores forecasts and replays on a recorded run and on a trace, and times them on large inputs."""

import csv
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from commands import ROOT, median_ms

HETQ = f"{ROOT}/build/release/hetq"
ENV = {"PATH": os.environ["PATH"], "TZ": "UTC"}


def ask(*argv: object) -> Any:
    command = [HETQ, *map(str, argv), "--json"]
    return json.loads(subprocess.run(command, env=ENV, check=True, stdout=subprocess.PIPE).stdout)


def moment(text: str) -> float:
    return datetime.fromisoformat(text.strip()).replace(tzinfo=timezone.utc).timestamp()


def rows_of(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="|"))


def score_starts(run: Path) -> dict[str, float]:
    """Each waiting job of each snapshot, against the start that accounting recorded later."""
    real = {row["JobIDRaw"]: moment(row["Start"]) for row in rows_of(run / "sacct.txt")}
    waits, errors, inside, slurms = [], [], [], []
    for snapshot in sorted(run.glob("at-*")):
        now = moment((snapshot / "now.txt").read_text())
        shown = (snapshot / "scontrol-show-job.txt").read_text()
        for job_id, start in re.findall(r"JobId=(\d+) .*=PENDING .* StartTime=(\d\S+)", shown):
            slurms.append(abs(moment(start) - real[job_id]))
        for job in ask("jobs", "--on", snapshot)["jobs"]:
            if job["state"] == "PENDING":
                low, middle, high = (moment(job["start"][key]) for key in ("p10", "p50", "p90"))
                waits.append(real[job["id"]] - now)
                errors.append(abs(middle - real[job["id"]]))
                inside.append(low <= real[job["id"]] <= high)
    constant = statistics.median(waits)
    return {
        "count": len(errors),
        "error": statistics.mean(errors),
        "constant": statistics.mean(abs(wait - constant) for wait in waits),
        "slurm": statistics.mean(slurms),
        "inside": statistics.mean(inside),
    }


def on_recording(run: Path) -> None:
    score = score_starts(run)
    replay = ask("simulate", run / "sacct.txt", "--on", min(run.glob("at-*")))
    replayed, real = replay["mean_wait_s"], replay["recorded_mean_wait_s"]
    print(f"| {run.name}, {score['count']} waiting jobs | |\n|---|---|")
    print(f"| Mean error of hetq's p50 start | {score['error']:.1f} s |")
    print(f"| Of the best constant guess | {score['constant']:.1f} s |")
    print(f"| Of Slurm's own estimate, where it gives one | {score['slurm']:.0f} s |")
    print(f"| Real starts from p10 to p90 | {score['inside']:.0%} |")
    print(f"| Mean wait in a replay | {replayed:.1f} s |")
    print(f"| On real Slurm | {real:.1f} s, so {replayed / real - 1:+.1%} |\n", flush=True)


def time_lost(traces: Path) -> None:
    print(
        "| Mean time lost, s | As asked | Fastest only | Soonest | Ratios |\n|---|---|---|---|---|"
    )
    for conf in sorted(traces.glob("*.conf")):
        options = ["--speeds", traces / "speeds.csv", "--choose=as-asked,fastest,soonest"]
        runs = ask("simulate", traces / "philly.sacct.txt", "--on", conf, *options)["scenarios"]
        asked, fastest, soonest = (run["mean_lost_s"] for run in runs)
        figures = f"{asked:,.0f} | {fastest:,.0f} | {soonest:,.0f}"
        ratios = f"{asked / soonest:.2f} and {fastest / soonest:.2f}"
        print(f"| {conf.stem} | {figures} | {ratios} |", flush=True)


def replay_speed(traces: Path, work: Path) -> None:
    """The longer trace is the same one ten times in a row."""
    rows = rows_of(traces / "philly.sacct.txt")
    span = moment(rows[-1]["Submit"]) - moment(rows[0]["Submit"])
    lines = ["|".join(rows[0])]
    for copy in range(10):
        for row in rows:
            submit = datetime.fromisoformat(row["Submit"]) + timedelta(seconds=copy * span)
            changed = {"JobIDRaw": str(len(lines)), "Submit": submit.isoformat()}
            lines.append("|".join((row | changed).values()))
    (work / "long.txt").write_text("\n".join(lines))
    print("\n| Replay as asked, on one core | Jobs per second | Ten times the trace takes |")
    print("|---|---|---|")
    for conf in sorted(traces.glob("*.conf")):
        command = f"taskset -c 0 {HETQ} simulate --on {conf} --speeds {traces}/speeds.csv"
        short = median_ms(f"{command} {traces}/philly.sacct.txt", ENV, runs=10)
        long = median_ms(f"{command} {work}/long.txt", ENV, runs=3)
        print(f"| {conf.stem} | {len(rows) / short * 1000:,.0f} | {long / short:.1f} times |")


def duration(seconds: float) -> str:
    return f"{int(seconds) // 86400}-{time.strftime('%H:%M:%S', time.gmtime(seconds))}"


def write_busy_snapshot(folder: Path, nodes: int, jobs: int) -> None:
    """Eight GPU models, full of running jobs; the other jobs wait. There is as much history."""
    chance = random.Random(nodes)
    now = datetime(2027, 1, 1)
    models = ["v100", "a100", "h100", "l40s", "a40", "t4", "h200", "l4"]
    wishes = ["(null)"] * 4 + models + ["a100|h100|h200", "l40s|a40"]
    used = [0] * nodes
    live, past = [], ["JobID|JobName|User|Account|Submit|Start|End|State|Timelimit|ReqTRES"]

    def ago(seconds: float) -> str:
        return (now - timedelta(seconds=int(seconds))).isoformat()

    for number in range(1, jobs + 1):
        user = chance.randrange(max(20, nodes // 10))
        kind = random.Random(user * 5 + chance.randrange(5))
        gpus, limit = kind.choice([1, 1, 1, 2, 2, 4]), kind.choice([1, 2, 4, 8, 12, 24]) * 3600
        name, wish = f"app{kind.randrange(1000)}", kind.choice(wishes)
        length = limit * min(1, kind.uniform(0.1, 0.7) * chance.lognormvariate(0, 0.3))
        tres = f"cpu={gpus * 8},mem={gpus * 32}G,node=1,billing={gpus * 8},gres/gpu={gpus}"
        ended = chance.uniform(0, 3 * 86400)
        times = f"{ago(ended + length + 600)}|{ago(ended + length)}|{ago(ended)}"
        if number <= 20_000:
            owner = f"{name}|u{user}|a{user // 10}"
            past.append(f"{jobs + number}|{owner}|{times}|COMPLETED|{duration(limit)}|{tres}")
        node = chance.randrange(nodes)
        runs = used[node] + gpus <= 4
        used[node] += gpus * runs
        state = "RUNNING Reason=None" if runs else "PENDING Reason=Priority"
        submitted = ago(86400 * (1 - number / jobs) + (length if runs else 0))
        live.append(
            f"JobId={number} JobName={name} UserId=u{user}({user}) GroupId=g(1) MCS_label=N/A"
            f" Priority={chance.randrange(1000, 3000)} Nice=0 Account=a{user // 10} QOS=normal"
            f" JobState={state} Dependency=(null) Requeue=1 Restarts=0 BatchFlag=1 Reboot=0"
            f" ExitCode=0:0 DerivedExitCode=0:0 RunTime=00:00:00 TimeLimit={duration(limit)}"
            f" TimeMin=N/A SubmitTime={submitted} EligibleTime={submitted} AccrueTime={submitted}"
            f" StartTime={ago(length * chance.random()) if runs else 'Unknown'} EndTime=Unknown"
            " Deadline=N/A SuspendTime=None SecsPreSuspend=0 Scheduler=Main Partition=gpu"
            " AllocNode:Sid=login:1889 ReqNodeList=(null) ExcNodeList=(null)"
            f" NodeList={f'n{node:05}' if runs else ''} NumNodes=1-1 NumCPUs={gpus * 8} NumTasks=1"
            f" CPUs/Task={gpus * 8} ReqB:S:C:T=0:0:*:* TRES={tres} Socks/Node=*"
            f" NtasksPerN:B:S:C=0:0:*:* CoreSpec=* MinCPUsNode=8 MinMemoryNode={gpus * 32}G"
            f" MinTmpDiskNode=0 Features={'(null)' if runs else wish} DelayBoot=00:00:00"
            " OverSubscribe=OK Contiguous=0 Licenses=(null) Network=(null) Command=/home/job.sh"
            " WorkDir=/home/someone/project StdErr=/home/someone/project/slurm.out StdIn=/dev/null"
            f" StdOut=/home/someone/project/slurm.out Power= TresPerNode=gres:gpu:{gpus}"
        )
    shown = [
        f"NodeName=n{node:05} Arch=x86_64 CPUAlloc={8 * gpus} CPUTot=64 AvailableFeatures={model}"
        f" Gres=gpu:{model}:4 GresUsed=gpu:{model}:{gpus}(IDX:0) RealMemory=256000"
        f" AllocMem={32768 * gpus} State=MIXED Partitions=gpu"
        for node, gpus in enumerate(used)
        for model in [models[node * len(models) // nodes]]
    ]
    config = ["PriorityType = priority/multifactor", "PriorityWeightAge = 1000"]
    folder.mkdir()
    for name, lines in {
        "now": [now.isoformat()],
        "sacct": past,
        "scontrol-show-job": live,
        "scontrol-show-node": shown,
        "scontrol-show-config": config + ["PriorityWeightFairShare = 2000"],
    }.items():
        (folder / f"{name}.txt").write_text("\n".join([*lines, ""]))


def forecast_speed(work: Path) -> None:
    print("\n| With forecasts, from a snapshot | Median, ms | Peak, MB |\n|---|---|---|")
    for nodes, jobs in ((500, 5_000), (10_000, 100_000)):
        write_busy_snapshot(work / str(nodes), nodes, jobs)
        for name, rest in (("fit", "-G2 -N1 --mem=64G -t4:00:00"), ("jobs", ""), ("why", jobs)):
            command = f"{HETQ} {name} --on {work}/{nodes} {rest}"
            peak = subprocess.run(["time", "-f%M", *command.split()], capture_output=True).stderr
            figures = f"{median_ms(command, ENV, runs=3):,.0f} | {int(peak.split()[-1]) / 977:.0f}"
            print(f"| `{name}`, {nodes:,} nodes and {jobs:,} jobs | {figures} |", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        if corpus := os.environ.get("HETQ_TEST_CORPUS"):
            for run in sorted(Path(corpus).resolve().glob("recorded/busy-*")):
                on_recording(run)
            time_lost(Path(corpus).resolve() / "traces")
            replay_speed(Path(corpus).resolve() / "traces", Path(work))
        else:
            print("HETQ_TEST_CORPUS is not set, so there is nothing to score.")
        forecast_speed(Path(work))


if __name__ == "__main__":
    main()
