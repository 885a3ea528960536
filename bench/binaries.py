"""Times `toolchain` on a library of 1 GB, made of what nvcc builds for six targets."""

import subprocess
import tempfile
from pathlib import Path

from commands import ROOT, measure
from slurm_lab import SYSTEM_PATH

TARGETS = [f"-gencode=arch=compute_{each},code=sm_{each}" for each in (75, 80, 86, 89, 90, 100)]


def make_library(work: Path, kernels: int) -> int:
    """Returns how many cubins it holds, each with that many kernels."""
    source = [
        f"__global__ void add{n}(float* x) {{ x[threadIdx.x] += 1; }}" for n in range(kernels)
    ]
    (work / "k.cu").write_text("\n".join(source))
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
        env = {"PATH": f"{ROOT}/build/release:{SYSTEM_PATH}", "HETQ_HOME": work}
        print("| Command | Median, ms |\n|---|---|")
        for kernels in (20, 1):
            label = f"`toolchain` on 1 GB in {make_library(Path(work), kernels):,} cubins"
            measure(label, f"hetq --on examples/vacc.toml toolchain {work}/large.so", env, runs=10)
        for label, words in {
            "`toolchain` for every GPU": "toolchain",
            "`fit --for vllm --model 70B`": "fit --for vllm --model 70B",
            "`submit --each gpu --dry-run`": "submit --each gpu --dry-run --wrap=true",
        }.items():
            measure(label, f"hetq --on examples/vacc.toml {words}", env, runs=10)


if __name__ == "__main__":
    main()
