"""update, retry, usage, drain, resume and reserve, on real Slurm."""

import getpass

import pytest
from conftest import example_lab
from local_lab import reaches
from slurm_lab import wait_for


@pytest.fixture(scope="module")
def lab():
    with example_lab("vacc", accounting=True) as running:
        yield running


def test_update(on_lab, lab):
    job = on_lab.submit("--hold", "-G2", "--wrap=sleep 60")
    on_lab("update", "-t7", "-Jnew name", "--mem=2G", "-Cvram>=96G&fp64", job)
    on_lab("update", "--release", job)
    shown = lab.started(job)
    assert (shown["TimeLimit"], shown["MinMemoryNode"]) == ("00:07:00", "2G")
    assert list(shown["gres"].values()) == [{"h200": 2}]
    assert on_lab.job(job)["name"] == "new name"
    assert "has started" in on_lab("update", "-Cfp64", job, status=1).stderr
    assert "Slurm refused" in on_lab("update", "-N2", job, status=1).stderr


def test_sharing_a_gpu_is_refused(on_lab):
    assert "--gres=shard" in on_lab("submit", "--share-gpu=5G", "--wrap=true", status=2).stderr


@pytest.mark.parametrize("forgotten", [False, True])
def test_retry_failed_tasks(on_lab, lab, forgotten):
    lab.reconfigure(MinJobAge=2 if forgotten else 3600)
    body = "echo $SLURM_ARRAY_TASK_ID$1 >> ran\n[ -e fixed -o $SLURM_ARRAY_TASK_ID = 2 ]\n"
    script = on_lab.write("job.sh", "#!/bin/sh\n#SBATCH -a 1-3%2\n" + body)
    array = on_lab.submit("-Cfp64", script.name, "x")
    wait_for(lambda: "1/3 done, 2 failed" in on_lab("jobs", array).stdout, "the array to end")
    if forgotten:
        wait_for(
            lambda: not lab.run("squeue", "-htall", "-j", array, check=False).stdout,
            "Slurm to forget",
            120,
        )
        wait_for(lambda: "1/3 done, 2 failed" in on_lab("jobs", array).stdout, "accounting")
    script.unlink()
    on_lab.write("fixed", "")
    again = on_lab.json("retry", "--failed", array)["retried"]
    assert (again[0].partition("_")[0] != array) == forgotten
    ran = on_lab.folder / "ran"
    wait_for(lambda: sorted(ran.read_text().split()) == ["1x", "1x", "2x", "3x", "3x"], "the tasks")


def test_usage(on_lab):
    on_lab("run", "-G2", "-Crt", "sleep", "2")
    rows = wait_for(
        lambda: [r for r in on_lab.json("usage", "--me")["usage"] if "RTX" in str(r["gpu"])],
        "usage",
    )
    assert round(rows[0]["gpu_hours"] * 3600) in range(4, 10) and rows[0]["jobs"] == 1


def test_drain_resume_and_reserve(on_lab, lab):
    def node():
        return on_lab.json("nodes", "a100node01")["nodes"][0]

    on_lab("drain", "a100node01", "--reason", "fan; rattles")
    assert (node()["state"], node()["reason"]) == ("draining", "fan; rattles")
    assert "one GPU" in on_lab("drain", "a100node01", "--gpu=0", status=2).stderr
    on_lab("resume", "a100node01")
    wait_for(lambda: node()["state"] == "idle", "the node")
    on_lab("reserve", "class", "-wa100node01", f"--users={getpass.getuser()}", "-t30")
    (shown,) = on_lab.json("reserve")["reservations"]
    assert (shown["name"], shown["nodes"]) == ("class", ["a100node01"])
    job = on_lab.submit("--reservation=class", "--wrap=true")
    assert reaches(on_lab, job, "COMPLETED")["nodelist"] == "a100node01"
    wait_for(
        lambda: on_lab("reserve", "--delete", "class", status=None).returncode == 0, "deletion"
    )
    assert on_lab("reserve").stdout == "No reservations.\n"
