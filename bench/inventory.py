"""Times the operator's commands on 10,000 nodes, and the submit hook inside a real slurmctld."""

import random
import statistics
import subprocess
import tempfile
from pathlib import Path

from commands import ROOT, measure, write_snapshot
from generated_lab import GeneratedLab
from slurm_lab import SYSTEM_PATH

HETQ = f"{ROOT}/build/release/hetq"
NODES = 10_000
JOBS = 1_500
MODELS = ["v100-pcie-32gb", "a100-sxm-80gb", "a40", "l40s", "h100-sxm", "h200-sxm", "t4", "l4"]
NEEDS = ["vram>=40G", "vram>=80G&fp64", "cc>=8.0", "gen>=hopper", "fp8", "nvlink&bf16", "gpu=a100"]

# os.clock() counts every thread of slurmctld, so it can only overstate.
TIMED_SCRIPT = """
local hetq = dofile("{folder}/hetq-hook.lua")
local log = io.open("{folder}/times", "a")
log:setvbuf("line")
function slurm_job_submit(job, partitions, uid)
  local began = os.clock()
  hetq(job, nil, partitions, uid)
  log:write(os.clock() - began, "\\n")
  return slurm.ERROR
end
function slurm_job_modify() return slurm.SUCCESS end
"""


def large_site() -> str:
    """Sixteen kinds of GPU node and four without GPUs, in three overlapping partitions."""
    text = 'version = 1\nunconstrained_gpu_jobs = "warn"\n'
    for kind in range(20):
        gpus = f'{{ model = "{MODELS[kind % 8]}", count = {4 << kind // 8} }}' if kind < 16 else ""
        text += f'[[node]]\nnames = "n{kind:02}-[001-{NODES // 20}]"\narch = "x86_64"\n'
        text += f'cpus = {64 << kind % 2}\nmemory = "{256 << kind % 3}G"\ngpus = [{gpus}]\n'
    for name, kinds, limit in (("all", "00-19", 48), ("gpu", "00-15", 96), ("debug", "00-03", 1)):
        text += f'[[partition]]\nname = "{name}"\nnodes = "n[{kinds}]-[001-{NODES // 20}]"\n'
        text += f'max_time = "{limit}:00:00"\ndefault = {str(name == "all").lower()}\n'
    return text


def streams() -> dict[str, list[list[str]]]:
    """Each job differs in its memory per CPU, so the hook has no verdict on it to recall."""
    chance = random.Random(1)

    def job(number: int, constraint: str, gpus: list[int]) -> list[str]:
        sizes = [f"-G{chance.choice(gpus)}", f"-c{chance.choice([1, 4, 8])}"]
        sizes.append(f"--mem-per-cpu={1000 + number}")
        return [*sizes, f"-t{chance.randint(10, 900)}", "-C", constraint]

    needs = [job(n, chance.choice(NEEDS), [1, 1, 2, 4]) for n in range(JOBS)]
    endless = "&".join(f"vram>={n}G" for n in range(1, 95)) + "&vram>=900G"
    return {
        "With needs": needs,
        "With needs, seen before": needs,
        "With needs, in 63 shapes with any `--mem` and `--time`": [
            [*flags[:2], f"--mem={8000 + n}", *flags[3:]] for n, flags in enumerate(needs)
        ],
        "With tags": [job(n, "GPU_FP:FP64", [1, 2, 4]) for n in range(JOBS)],
        "With needs, on several nodes": [job(n, "fp64", [16, 32]) for n in range(JOBS // 5)],
        "Impossible, with its explanation": [job(n, "fp64&rt", [1, 2]) for n in range(JOBS // 5)],
        "For 2,000 GPUs": [job(n, "fp64", [2000]) for n in range(20)],
        "Impossible, with 95 needs": [job(n, endless, [1, 2000]) for n in range(20)],
    }


def time_hook() -> None:
    print("\n| The hook on 10,000 nodes, for a job | Mean, µs | Median | Slowest |")
    print("|---|---|---|---|")
    with GeneratedLab(HETQ, large_site(), each=0, SlurmdTimeout=0) as lab:
        (lab.folder / "job_submit.lua").write_text(TIMED_SCRIPT.format(folder=lab.folder))
        subprocess.run(["touch", "-d", "1 minute", lab.folder / "job_submit.lua"], check=True)
        for label, jobs in streams().items():
            for flags in jobs:
                lab.run("sbatch", *flags, "--wrap=true", check=False)
            times = [float(each) * 1e6 for each in (lab.folder / "times").read_text().split()]
            times = times[-len(jobs) :]
            figures = (statistics.mean(times), statistics.median(times), max(times))
            print(f"| {label} | {' | '.join(f'{each:,.0f}' for each in figures)} |", flush=True)


def time_commands(work: Path) -> None:
    print("| On 10,000 nodes of forty kinds | Median, ms |\n|---|---|")
    env = {"PATH": f"{ROOT}/build/release:{SYSTEM_PATH}", "HETQ_HOME": str(work)}
    write_snapshot(work / "cluster", NODES)
    site = work / "site.toml"
    subprocess.run([HETQ, "site", "import", work / "cluster", "-o", site], capture_output=True)
    measure("`site import` from a snapshot", f"hetq site import {work}/cluster", env, runs=5)
    measure("`site check` against it", f"hetq site check {site} --on {work}/cluster", env, runs=5)
    measure("`site slurm-conf`", f"hetq site slurm-conf {site}", env, runs=5)
    measure("`site docs`", f"hetq site docs {site}", env, runs=5)


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        time_commands(Path(work))
    time_hook()


if __name__ == "__main__":
    main()
