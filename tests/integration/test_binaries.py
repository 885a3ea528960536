"""toolchain, the binary check and --each gpu, on what real compilers build. No kernel is run."""

import json
import shutil
import subprocess

import pytest
from conftest import EXAMPLES, ROOT, example_lab
from slurm_lab import Lab, Node, wait_for

KERNEL = """
#include <cstdio>
#include <cstdlib>
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
__global__ void add(float* x) { x[threadIdx.x] += 1; }
int main(int count, char** words) {
  if (count > 9) add<<<1, 1>>>(nullptr);
  printf("%s %s\\n", getenv("SLURMD_NODENAME"), words[count - 1]);
}
"""
ONLY_90 = "-gencode arch=compute_90,code=sm_90"
BUNDLED = "host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx942"
RECIPES = {
    "sm90": f"nvcc {ONLY_90} k.cu",
    "stub": f"nvcc {ONLY_90} -c k.cu -o k.o && nvcc k.o",
    "stub-zstd": f"nvcc {ONLY_90} -c k.cu -o k.o && nvcc -Xfatbin -compress-all k.o",
    "stub-lz4": f"nvcc {ONLY_90} -c k.cu && nvcc -Xfatbin -compress-all --compress-mode=speed k.o",
    "ptx": "nvcc -gencode arch=compute_80,code=compute_80 k.cu",
    "suffixes": "nvcc -gencode arch=compute_90a,code=compute_90a"
    " -gencode arch=compute_100f,code=sm_100f k.cu",
    "separate": "nvcc -rdc=true -arch=sm_80 k.cu",
    "archive": "nvcc -rdc=true -arch=sm_90 -lib k.cu",
    "hip": "hipcc -x hip --offload-arch=gfx908 --offload-arch=gfx90a:xnack+ k.cu",
    "packed": f"clang-offload-bundler-19 --compress --type=o --targets={BUNDLED} --input=/dev/null"
    " --input=k.cu --output=bundle && gcc main.c -o host"
    " && objcopy --add-section .hip_fatbin=bundle host a.out",
    "arm": "aarch64-linux-gnu-gcc main.c",
    "plain": "gcc main.c",
}
COSMA = ("--on", EXAMPLES / "cosma.toml")
HPCATS = EXAMPLES / "hpcats.toml"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("binaries")
    (folder / "k.cu").write_text(KERNEL)
    (folder / "main.c").write_text("int main(void) { return 0; }")
    path = f"/usr/bin:/usr/local/cuda/bin:{ROOT}/build/cuda/bin"

    def built(name, command=None):
        command = command or RECIPES[name]
        nvcc = shutil.which("nvcc") or shutil.which("nvcc", path=path)
        if "nvcc" in command and not nvcc:
            pytest.skip("there is no nvcc")
        if not (folder / name).exists():
            line = f"{command.replace('nvcc ', f'{nvcc} ')} && mv a.* {name}"
            env = {"PATH": "/usr/bin:/bin", "HIP_PLATFORM": "amd"}
            subprocess.run(["bash", "-c", line], cwd=folder, env=env, check=True)
        return folder / name

    return built


@pytest.mark.parametrize(
    "name, arch, targets, nodes",
    [
        ("sm90", "x86_64", "sm_90", "gn004"),
        ("stub", "x86_64", "sm_90", "gn004"),
        ("stub-zstd", "x86_64", "sm_90", "gn004"),
        ("stub-lz4", "x86_64", "sm_90", "gn004"),
        ("ptx", "x86_64", "compute_80", "gc001 mad04 gn004"),
        ("suffixes", "x86_64", "sm_100f compute_90a", "gn004"),
        ("separate", "x86_64", "sm_80", "gc001 mad04"),
        ("archive", "x86_64", "sm_90 compute_90", "gn004"),
        ("hip", "x86_64", "gfx908 gfx90a:xnack+", "ga004 ga005"),
        ("packed", "x86_64", "gfx942", "ga007"),
        ("arm", "aarch64", "", "gn003"),
        ("plain", "x86_64", "", "gn001 gc001 mad04 gn004 ga004 ga005 ga007"),
    ],
)
def test_verdicts(hetq, build, name, arch, targets, nodes):
    report = hetq.json("toolchain", *COSMA, build(name))
    one_of_each = "gn001 gc001 mad04 gn003 gn004 ga004 ga005 ga007 gi001".split()
    assert (report["arch"], report["targets"]) == (arch, targets.split())
    assert [node for node in one_of_each if node in report["runs_on"]] == nodes.split()


def test_unknown_rules_no_node_out(hetq, build):
    hetq.write(
        "slurm.conf", "NodeName=a CPUs=4 RealMemory=9000 Gres=gpu:1\nPartitionName=p Nodes=a\n"
    )
    for name in ("arm", "hip"):
        assert hetq.json("toolchain", "--on=slurm.conf", build(name))["runs_on"] == ["a"]
        hetq("fit", "--on=slurm.conf", "--binary", build(name))
    report = hetq.json("toolchain", *COSMA, EXAMPLES / "hello.sh")
    assert report["arch"] is None and {each["runs"] for each in report["verdicts"]} == {"unknown"}


@pytest.mark.parametrize("name", ["hip", "archive"])
def test_a_damaged_binary_gets_a_clear_error(hetq, build, name):
    whole = build(name).read_bytes()
    magic = b"__CLANG_OFFLOAD_BUNDLE__" if name == "hip" else b"\x50\xed\x55\xba\x01\x00\x10\x00"
    at = whole.index(magic) + len(magic)
    wrong_size = whole[:at] + b"\xff" * 8 + whole[at + 8 :]
    for damaged in (whole[:20], whole[:100], whole[: len(whole) // 2], whole[:-9], wrong_size):
        (hetq.folder / "damaged").write_bytes(damaged)
        assert "corrupt" in hetq("toolchain", *COSMA, "damaged", status=2).stderr
    assert "not a regular file" in hetq("toolchain", *COSMA, "/dev/zero", status=2).stderr


@pytest.mark.parametrize(
    "gpus, source, targets",
    [
        ("a100 gn004", "k.cu", "sm_80 sm_90 compute_90"),
        ("mi100 ga005", "-x hip k.cu", "gfx908 gfx90a"),
    ],
)
def test_the_advised_flags_build_one_binary_for_all(hetq, build, gpus, source, targets):
    lines = hetq("toolchain", *COSMA, "--shell", *gpus.split()).stdout.replace("nvcc", "''")
    compiler = "hipcc" if "hip" in source else "nvcc"
    command = f"module() {{ :; }}\n{lines}{compiler} $HETQ_GPU_FLAGS {source}"
    assert hetq.json("toolchain", *COSMA, build(compiler, command))["targets"] == targets.split()


def test_it_knows_which_toolkit_dropped_which_gpu(hetq):
    assert "CUDA 13.0 has dropped sm_70" in hetq("toolchain", *COSMA, "v100", status=1).stdout
    assert hetq("toolchain", *COSMA, "--shell", "gn001", status=1).stdout == ""
    assert "one build cannot" in hetq("toolchain", *COSMA, "--shell", status=2).stderr
    (arm,) = hetq.json("toolchain", "--on", HPCATS, "gh200")["builds"]
    assert arm["build_on"] == "ssh login-arm"
    assert hetq.json("toolchain", *COSMA, "b200")["builds"][0]["targets"] == ["sm_100"]


def test_a_plain_request_changes_only_where_the_binary_matters(hetq, build):
    def line(*words, site="vacc"):
        return hetq("run", "--on", EXAMPLES / f"{site}.toml", "--dry-run", *words).stdout.split()[
            1:
        ]

    assert line("-G1", build("ptx")) == ["-G1", str(build("ptx"))]
    assert "--constraint=GPU_CC:9.0" in line("-G1", build("sm90"))
    assert line("-G1", "--binary=none", build("sm90")) == ["-G1", str(build("sm90"))]
    assert line("-parm", "hostname", site="hpcats")[-1] == "hostname", "that node has its own"
    assert "--partition=arm" in line("-C", "cuda", build("arm"), site="hpcats")
    assert "elf=x86_64" in hetq("run", "--on", HPCATS, "-parm", build("plain"), status=1).stderr


def test_the_local_engine_checks_binaries(local, build):
    local.write("job.sh", "#!/bin/sh\necho $HETQ_GPU\n")
    local("submit", "--wait", "-o", "out", "--binary", build("hip"), "job.sh")
    assert (local.folder / "out").read_text().startswith("MI210")
    assert "kernels=gfx942" in local("run", "-G1", build("packed"), status=1).stderr
    assert "elf=aarch64" in local("run", build("arm"), status=1).stderr


def test_sm90_is_never_sent_to_an_a100(hetq, build):
    nodes = [Node("a1", gpus={"a100": 4}), Node("h1", gpus={"h100": 1})]
    with Lab(nodes, ["PartitionName=gpu Nodes=a1,h1 Default=YES"]) as lab:
        hetq.env["SLURM_CONF"] = str(lab.conf)
        blocker = hetq.submit("--gpus=h100:1", "--wrap=sleep 600")
        lab.started(blocker)
        hetq.write("job.sh", f"#!/bin/sh\n#HETQ --binary {build('stub')}\n{build('stub')} script\n")
        jobs = [
            hetq.submit("-G1", build("sm90"), "two words"),
            hetq.submit("-G1", f"--wrap={build('stub')} wrapped"),
            hetq.submit("job.sh"),
        ]
        hetq("submit", "--wait", "-G1", "--wrap=true")
        assert {lab.job(job)["JobState"] for job in jobs} == {"PENDING"}, "though A100s are free"
        hetq("cancel", blocker)
        assert hetq("run", "-G1", build("sm90"), "run").stdout == "h1 run\n"
        wait_for(lambda: {lab.job(job)["JobState"] for job in jobs} == {"COMPLETED"}, "the jobs")
        outputs = [hetq("logs", job).stdout for job in jobs]
        assert outputs == ["h1 two words\n", "h1 wrapped\n", "h1 script\n"]


STUDY = """#!/bin/sh
#SBATCH -t 5
export MINE=kept
sleep $(case $HETQ_TARGET in sm_80) echo 4;; *) echo 1;; esac)
srun sh -c 'echo $SLURMD_NODENAME $HETQ_ARCH $HETQ_BACKEND $HETQ_GPU_FLAGS $MINE $LOADEDMODULES'
case $PATH in *x86-only*) echo inherited;; esac
"""


def check_study(hetq, jobs, listing, fit):
    outputs = {(hetq.folder / f"slurm-{job['id']}.out").read_text() for job in jobs}
    assert outputs == {
        "node001 x86_64 hip --offload-arch=gfx942 kept gcc\ninherited\n",
        "node003 aarch64 cuda -arch=sm_90 kept\n",
        "node005 x86_64 cuda -arch=sm_80 kept gcc\ninherited\n",
    }
    (comparison,) = listing["comparisons"]
    speeds = [(run["gpu"][:4], run["speed"]) for run in comparison["runs"]]
    assert speeds[2] == ("A100", 1) and speeds[0][1] > 1.2
    assert "Speeds: learned from earlier runs." in fit["basis"]
    assert fit["options"][-1]["gpu"].startswith("A100")


@pytest.fixture
def student(hetq):
    hetq.write("job.sh", STUDY)
    hetq.env |= {"PATH": hetq.env["PATH"] + ":/x86-only", "LOADEDMODULES": "gcc"}
    return hetq


def test_each_gpu_on_real_slurm(student):
    with example_lab("hpcats") as lab:
        student.env |= {"SLURM_CONF": str(lab.conf), "HETQ_SITE": str(HPCATS)}
        jobs = student.json("submit", "--each", "gpu", "--wait", "job.sh")["jobs"]
        fit = student.json("fit", "-C", "anygpu", "job.sh")
        check_study(student, jobs, student.json("jobs"), fit)
        assert "job.sh by GPU" in student("jobs").stdout
        shown = student("run", "-p", "arm", "env").stdout
        assert "x86-only" not in shown and "LOADEDMODULES" not in shown and "HOME=" in shown
        assert "x86-only" in student("run", "-p", "arm", "--export=ALL", "env").stdout


def test_each_gpu_in_a_rehearsal(student):
    commands = "hetq submit --json --each gpu -W job.sh; hetq jobs --json"
    commands += "; hetq fit --json -C anygpu job.sh"
    lines = student("rehearse", HPCATS, "--", "sh", "-c", commands).stdout.splitlines()
    study, listing, fit = map(json.loads, lines)
    check_study(student, study["jobs"], listing, fit)


def test_a_study_shows_its_accounts_and_what_it_skips(hetq):
    each = ("submit", *COSMA, "--each=gpu", "--dry-run", EXAMPLES / "hello.sh")
    study = hetq.json(*each)
    assert {job["gpu"].split()[0]: job["account"] for job in study["jobs"]} == {
        "A100": "do016",
        "GH200": "do016",
        "MI100": "do018",
        "MI210": "do018",
        "MI300X": "do018",
    }
    assert {"gpu": "V100 PCIe 32GB", "reason": "outside the queue: ssh gn001"} in study["skipped"]
    assert len(hetq.json(each[0], "-A", "do018", "-C", "vram>=64G", *each[1:])["jobs"]) == 2
    assert "Put %j" in hetq(each[0], "-o", "out", *each[1:], status=2).stderr
