"""NVIDIA GPUs on the one-machine engine. nvidia-smi is a script here, with no card behind it."""

import getpass
import os
import subprocess

import pytest
from local_lab import drained, pid_in, reaches, until, waits_for

SMI = """#!/bin/sh
cd "${0%/*}"
[ -e hang ] && exec sleep 5
case $1 in
  --query-compute-apps=*) echo 'gpu_uuid, pid, used_gpu_memory [MiB]'; cat app.* 2>/dev/null ;;
  --query-gpu=*ecc*) echo 'uuid, ecc.errors.uncorrected.volatile.total'; cat ecc ;;
  --query-gpu=*) cat gpus ;;
  topo) cat topo ;;
  -L) cat listing ;;
esac
exit 0
"""
TOPOLOGY = """\tGPU0\tGPU1\tGPU2\tGPU3\tCPU Affinity
GPU0\t X \tSYS\tNV12\tSYS\t0
GPU1\tSYS\t X \tSYS\tNV12\t1
GPU2\tNV12\tSYS\t X \tSYS\t0
GPU3\tSYS\tNV12\tSYS\t X \t1
"""
HEADER = "uuid, name, memory.total [MiB], mig.mode.current, compute_cap\n"
CARDS = ["GPU-0", "GPU-1", "GPU-2", "GPU-3"]


@pytest.fixture
def nvidia(local):
    rows = [f"{card}, NVIDIA A100-SXM4-40GB, 40960 MiB, Disabled, 8.0\n" for card in CARDS]
    local.write("hetq-home/site.toml", 'version = 1\n[[node]]\nnames = "localhost"\ncpus = 64\n')
    local.write("smi/gpus", HEADER + "".join(rows))
    local.write("smi/topo", TOPOLOGY)
    set_errors(local, 0)
    local.env["PATH"] = f"{local.write('smi/nvidia-smi', SMI).parent}:{local.env['PATH']}"
    return local


def set_errors(hetq, on_first):
    hetq.write("smi/ecc", f"GPU-0, {on_first}\n" + "".join(f"{c}, 0\n" for c in CARDS[1:]))


def given(hetq, *flags):
    return hetq("run", *flags, "printenv", "CUDA_VISIBLE_DEVICES").stdout.strip()


def using(mib, name):
    """A job that the stand-in driver reports as using that much of its GPU."""
    report = f'echo "$CUDA_VISIBLE_DEVICES, $$, {mib} MiB" > smi/app.{name}'
    return f"--wrap={report}; echo $$ > {name}; until [ -e go ]; do sleep 0.02; done"


def test_linked_gpus_are_given_together(nvidia):
    nvidia.submit("-G1", until("go"))
    assert given(nvidia, "-G2") == "GPU-1,GPU-3"
    assert given(nvidia, "-G1") == "GPU-2"
    assert "are linked in a group" in nvidia("run", "-G3", "-Cnvlink", "true", status=1).stderr


def test_a_gpu_that_is_used_outside_the_queue_is_avoided_and_named(nvidia):
    assert given(nvidia, "-G1") == "GPU-0"
    with subprocess.Popen(["sleep", "60"]) as outsider:
        app = nvidia.write("smi/app.outsider", f"GPU-0, {outsider.pid}, 500 MiB\n")
        assert given(nvidia, "-G1") != "GPU-0"
        note = (
            f"GPU 0: used outside the queue by {getpass.getuser()} (sleep, process {outsider.pid})"
        )
        assert note in nvidia("nodes").stdout
        assert nvidia.json("gpus")["gpus"][0]["free"] == 3
        job = nvidia.submit("-G4", "--wrap=true")
        waits_for(nvidia, job, "ReqNodeNotAvail")
        outsider.kill()
    app.unlink()
    reaches(nvidia, job, "COMPLETED")


def test_jobs_share_a_card_and_one_that_overruns_is_ended(nvidia):
    modest = nvidia.submit("--share-gpu=10G", using(9000, "modest"))
    pid_in(nvidia.folder / "modest")
    assert given(nvidia, "--share-gpu=20G") == "GPU-0"
    assert given(nvidia, "--share-gpu=30G") != "GPU-0"
    assert given(nvidia, "-G1") != "GPU-0"
    greedy = nvidia.submit("--share-gpu=2G", using(3000, "greedy"))
    reason = reaches(nvidia, greedy, "OUT_OF_MEMORY", 5)["reason"]
    assert reason == "it used 2.9 GiB of GPU memory, and had declared 2 GiB"
    assert nvidia.job(modest)["state"] == "RUNNING"


def test_ecc_errors_drain_one_gpu_until_an_operator_resumes_it(nvidia):
    nvidia("nodes")
    set_errors(nvidia, 2)
    assert given(nvidia, "-G3") == "GPU-1,GPU-2,GPU-3"
    assert "GPU 0: drained: 2 uncorrectable ECC errors" in nvidia("nodes").stdout
    nvidia("resume", "--gpu=GPU-0")
    nvidia("daemon", "--stop")
    assert given(nvidia, "-G4") == ",".join(CARDS)
    set_errors(nvidia, 3)
    assert nvidia.json("gpus")["gpus"][0]["out_of_service"] == 1


def test_a_driver_that_hangs_holds_up_only_gpu_jobs(nvidia):
    nvidia("nodes")
    hang = nvidia.write("smi/hang", "")
    job = nvidia.submit("-G1", "--wrap=true")
    nvidia("run", "true")
    assert nvidia.job(job)["state"] == "PENDING"
    os.unlink(hang)
    drained(nvidia)


def test_mig_slices_are_given_one_by_one(nvidia):
    nvidia.write("smi/gpus", HEADER + "GPU-0, NVIDIA A100-SXM4-40GB, 40960 MiB, Enabled, 8.0\n")
    slices = "  MIG 3g.20gb Device 0: (UUID: MIG-a)\n  MIG 1g.5gb Device 1: (UUID: MIG-b)\n"
    nvidia.write("smi/listing", "GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-0)\n" + slices)
    script = 'echo "GPU-0, $$, 99 MiB" > smi/app.x; echo $$ > pid; sleep 60'
    nvidia.submit("-Cvram>=10G", f"--wrap={script}")
    pid_in(nvidia.folder / "pid")
    assert given(nvidia, "-G1") == "MIG-b"
