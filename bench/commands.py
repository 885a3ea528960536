"""Times hetq's commands on each kind of target, beside Slurm's own where there is a match."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from slurm_lab import SYSTEM_PATH, Lab, from_site_file

ROOT = Path(__file__).resolve().parents[1]
POSSIBLE = "--gpus=2 -C 'vram>=40G&fp64' -t 4:00:00"
IMPOSSIBLE = "--gpus=4 -N1 -C 'vram>=80G&fp64' --mem=900G -t 5-0"


def median_ms(command: str, env: dict[str, str], status: int = 0, runs: int = 40) -> float:
    with tempfile.NamedTemporaryFile() as report:
        argv = ["hyperfine", "-N", "-i", "-w3", f"-r{runs}", "--export-json", report.name, command]
        subprocess.run(argv, env=env, cwd=ROOT, check=True, capture_output=True)
        (result,) = json.load(report)["results"]
    if set(result["exit_codes"]) != {status}:
        raise SystemExit(f"{command} exited with {set(result['exit_codes'])}")
    return float(result["median"]) * 1000


def measure(label: str, command: str, env: dict[str, str], status: int = 0, runs: int = 40) -> None:
    print(f"| {label} | {median_ms(command, env, status, runs):.1f} |", flush=True)


def write_snapshot(folder: Path, nodes: int) -> None:
    """Forty kinds of node in four overlapping partitions, a third of them partly busy."""
    types = ["v100", "a100", "h100", "l40s", "a40", "t4", "h200", "mi210"]
    lines = []
    for index in range(nodes):
        kind, busy = index % 40, int(index % 3 == 0)
        gpu = types[kind % 8]
        lines.append(
            f"NodeName=n{index:06} Arch=x86_64 CPUAlloc={8 * busy} CPUTot={32 + kind}"
            f" AvailableFeatures={gpu},zen{kind % 3 + 2} Gres=gpu:{gpu}:2"
            f" GresUsed=gpu:{gpu}:{busy}(IDX:0) RealMemory=256000 AllocMem={8000 * busy}"
            f" State={'MIXED' if busy else 'IDLE'} Partitions=all,p{index % 3}\n"
        )
    folder.mkdir()
    (folder / "scontrol-show-node.txt").write_text("".join(lines))


def on_files(work: Path, env: dict[str, str]) -> None:
    site = "--on examples/discovery.toml"
    measure("`fit`, Discovery's site file", f"hetq fit {site} {POSSIBLE}", env)
    measure("`fit` with conflict and fixes, likewise", f"hetq fit {site} {IMPOSSIBLE}", env, 1)
    for nodes in (1_000, 10_000, 100_000):
        write_snapshot(work / str(nodes), nodes)
        on, where = f"--on {work}/{nodes}", f"snapshot of {nodes:,} nodes"
        dry_run = f"hetq submit --dry-run {on} --gpus=2 -C 'cuda&fp64' --wrap=true"
        measure(f"`fit`, {where}", f"hetq fit {on} {POSSIBLE}", env, runs=5)
        measure("`fit` with conflict and fixes", f"hetq fit {on} {IMPOSSIBLE}", env, 1, runs=5)
        measure("`submit --dry-run`", dry_run, env, runs=5)
        measure("`nodes --json`", f"hetq nodes --json {on}", env, runs=5)


def on_slurm(env: dict[str, str]) -> None:
    with Lab(*from_site_file(ROOT / "examples/vacc.toml")) as lab:
        env = env | {"SLURM_CONF": str(lab.conf)}
        job = "--hold -o /dev/null --wrap=true"
        measure("`fit`, live Slurm with 34 nodes", f"hetq fit {POSSIBLE}", env)
        measure("`submit` with needs, likewise", f"hetq submit {POSSIBLE} {job}", env)
        measure("Slurm's own `sbatch`", f"sbatch --gpus=2 -C GPU_FP:FP64 {job}", env)


def main() -> None:
    print("| Command | Median, ms |\n|---|---|")
    with tempfile.TemporaryDirectory() as work:
        env = {
            "PATH": f"{ROOT}/build/release:{SYSTEM_PATH}",
            "HOME": os.environ["HOME"],
            "HETQ_HOME": work,
        }
        on_files(Path(work), env)
        on_slurm(env)


if __name__ == "__main__":
    main()
