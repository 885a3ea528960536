"""Times `toolchain` on a library of 1 GB, made of what nvcc builds for six targets."""

import subprocess
import tempfile
from pathlib import Path

from commands import ROOT, measure
from slurm_lab import SYSTEM_PATH

TARGETS = [f"-gencode=arch=compute_{each},code=sm_{each}" for each in (75, 80, 86, 89, 90, 100)]


def make_library(work: Path) -> int:
    """Returns how many cubins it holds. One kernel in each is far fewer than a real library has."""
    (work / "k.cu").write_text("__global__ void add(float* x) { x[threadIdx.x] += 1; }")
    subprocess.run(["nvcc", *TARGETS, "-fatbin", "k.cu"], cwd=work, check=True)
    container = (work / "k.fatbin").read_bytes()
    copies = 10**9 // len(container) + 1
    (work / "code").write_bytes(container * copies)
    subprocess.run(["gcc", "-shared", "-xc", "/dev/null", "-o", "host.so"], cwd=work, check=True)
    adding = ["objcopy", "--add-section", ".nv_fatbin=code", "host.so", "large.so"]
    subprocess.run(adding, cwd=work, check=True)
    return copies * len(TARGETS)


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        cubins = make_library(Path(work))
        env = {"PATH": f"{ROOT}/build/release:{SYSTEM_PATH}", "HETQ_HOME": work}
        print("| Command | Median, ms |\n|---|---|")
        for label, words in {
            f"`toolchain` on 1 GB in {cubins:,} cubins": f"toolchain {work}/large.so",
            "`toolchain` for every GPU": "toolchain",
            "`fit --for vllm --model 70B`": "fit --for vllm --model 70B",
            "`submit --each gpu --dry-run`": "submit --each gpu --dry-run --wrap=true",
        }.items():
            measure(label, f"hetq --on examples/vacc.toml {words}", env, runs=10)


if __name__ == "__main__":
    main()
