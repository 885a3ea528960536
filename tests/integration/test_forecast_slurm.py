"""Forecasts, why and --choose on real Slurm, with accounting, limits and multifactor priority."""

import getpass
import shutil
import time
from datetime import datetime

import pytest
from local_lab import reaches, until, waits_for
from slurm_lab import SYSTEM_PATH, Lab, Node, wait_for

SLEEP = "--wrap=sleep 300"


def seconds(moment):
    return datetime.fromisoformat(moment).timestamp()


def follow(hetq, answer, flag):
    """Runs the suggested command that has that flag, as a shell would."""
    commands = [each["command"] for each in answer["suggestions"]]
    hetq("-c", [command for command in commands if flag in command][0], program="sh")


@pytest.fixture(scope="module")
def lab():
    nodes = [
        Node("fast", gpus={"h100": 1}, tags=("h100",)),
        Node("slow", gpus={"v100": 2}, tags=("v100",)),
    ]
    settings = {
        "AccountingStorageEnforce": "limits,qos",
        "PriorityType": "priority/multifactor",
        "PriorityWeightFairShare": 1000,
        "PriorityWeightAge": 100,
    }
    with Lab(nodes, ["PartitionName=p Nodes=ALL Default=YES"], True, **settings) as running:
        user = getpass.getuser()
        running.run("sacctmgr", "-i", "add", "qos", "small", "MaxTRESPU=gres/gpu=1", "MaxWall=30")
        running.run("sacctmgr", "-i", "add", "account", "lab")
        running.run("sacctmgr", "-i", "add", "user", user, "account=lab")
        running.run("sacctmgr", "-i", "modify", "user", user, "set", "qos=normal,small")
        yield running


def test_a_forecast_from_history_comes_true(on_lab, lab):
    job = ["-Jsteady", "-G1", "-Ch100", "-t60", "--wrap=sleep 5"]
    for _ in range(3):
        last = on_lab.submit(*job)
    reaches(on_lab, last, "COMPLETED")
    first, second = on_lab.submit(*job), on_lab.submit(*job)
    lab.started(first)
    began = time.time()
    (option,) = on_lab.json("fit", *job)["options"]
    waiting = on_lab.json("why", second)
    assert (waiting["cause"], waiting["blockers"]) == ("resources", [first])
    assert 'earlier runs of "steady"' in waiting["basis"][1]
    assert seconds(waiting["start"]["p50"]) < seconds(option["start"]["p50"]) < began + 30
    assert 4 <= option["run_time_s"]["p50"] <= 10
    real = seconds(reaches(on_lab, second, "COMPLETED")["start"]["p50"])
    assert abs(seconds(waiting["start"]["p50"]) - real) < 10  # Slurm itself said: in an hour.


def test_a_suggested_change_starts_the_job(on_lab, lab):
    lab.started(on_lab.submit("-G2", "-N1", "-Cv100", "-t6000", "-Jlong", SLEEP))
    job = on_lab.submit("-G1", "-Cv100", "-t10", SLEEP)
    answer = on_lab.json("why", job)
    assert answer["can_start"] and "V100" in answer["summary"]
    follow(on_lab, answer, "vram>=16G")
    assert lab.started(job)["NodeList"] == "fast"


def test_gates(on_lab, lab):
    held = on_lab.submit("--hold", "-t5", SLEEP)
    after = on_lab.submit(f"-dafterok:{held}", "-t5", SLEEP)
    later = on_lab.submit("--begin=now+2hours", "-t5", SLEEP)
    answers = [on_lab.json("why", job) for job in (held, after, later)]
    assert [each["cause"] for each in answers] == ["held", "dependency", "begin"]
    assert (answers[1]["blockers"], answers[1]["start"]) == ([held], None)
    assert abs(seconds(answers[2]["start"]["p50"]) - time.time() - 7200) < 120
    follow(on_lab, answers[2], "--begin=now")
    lab.started(later)
    on_lab("cancel", held)
    waits_for(on_lab, after, "DependencyNeverSatisfied")
    answer = on_lab.json("why", after)
    assert answer["can_start"] is False
    follow(on_lab, answer, "--dependency=")
    lab.started(after)


def test_limits(on_lab, lab):
    small = ["-Alab", "--qos=small", "-N1", SLEEP]
    first = on_lab.submit("-G1", "-t20", *small)
    lab.started(first)
    answer = on_lab.json("why", on_lab.submit("-G1", "-t20", *small))
    assert "QOS small allows 1 GPU for each user" in answer["summary"]
    assert (answer["can_start"], answer["blockers"]) == (True, [first])
    assert answer["start"] is not None
    answer = on_lab.json("why", on_lab.submit("-G1", "-t45", *small))
    assert answer["can_start"] is False and "30 minutes for each job" in answer["summary"]
    (option,) = on_lab.json("fit", "-G2", "-t5", *small)["options"]
    assert option["start"] is None and "allows 1 GPU" in option["why_no_start"]


def test_a_drained_node_and_a_reservation(on_lab, lab):
    on_lab("drain", "fast", "--reason=new fan")
    try:
        answer = on_lab.json("why", on_lab.submit("-G1", "-Ch100", "-t5", SLEEP))
        assert (answer["cause"], answer["can_start"]) == ("out-of-service", False)
        assert answer["details"] == ["fast: draining: new fan."]
    finally:
        lab.clear()
        on_lab("resume", "fast")
    wait_for(lambda: on_lab.json("nodes", "fast")["nodes"][0]["state"] == "idle", "the node")
    on_lab("reserve", "class", "-wfast", "--begin=now+20minutes", "-t60", "--accounts=lab")
    try:
        job = on_lab.submit("-G1", "-Ch100", "-t60", "-Jnew", SLEEP)
        answer = on_lab.json("why", job)
        assert answer["cause"] == "reservation" and "class" in answer["details"][0]
        assert abs(seconds(answer["start"]["p50"]) - time.time() - 80 * 60) < 180
        follow(on_lab, answer, "--time=")
        lab.started(job)
    finally:
        lab.clear()
        lab.run("scontrol", "delete", "reservation=class")


def test_soonest_waits_for_the_fast_gpu_unless_told_otherwise(on_lab, lab):
    on_lab.write("speeds.csv", "name,h100,v100\ntrain,1,0.02\n")
    job = ["-Jtrain", "-G1", "-t600", "--speeds=speeds.csv", SLEEP]
    assert "left out V100" in on_lab("submit", "--dry-run", "-Ccuda", *job).stderr
    assert "left out" not in on_lab("submit", "--dry-run", *job).stderr
    assert "left out" not in on_lab("submit", "--dry-run", "-Ccuda", *job, "-Junknown").stderr
    assert lab.started(on_lab.submit("--choose=soonest", *job))["NodeList"] == "fast"
    assert lab.started(on_lab.submit("-Ccuda", "--choose=as-asked", *job))["NodeList"] == "slow"


def test_why_a_job_failed(on_lab):
    job = on_lab.submit("-G1", "-Cv100", "--wrap=echo 'CUDA out of memory.' >&2; exit 1")
    reaches(on_lab, job, "FAILED")
    answer = on_lab.json("why", job)
    assert answer["cause"] == "gpu-memory"
    assert answer["suggestions"][0]["args"][0] == "--constraint=vram>=80G"


def test_history_is_asked_for_once_and_then_only_what_is_new(on_lab):
    real = shutil.which("sacct", path=SYSTEM_PATH)
    on_lab.write("bin/sacct", f'#!/bin/sh\necho "$@" >> calls\nexec {real} "$@"\n')
    on_lab.env["PATH"] = f"{on_lab.folder}/bin:{on_lab.env['PATH']}"

    def spans():
        on_lab("fit", "-G1")
        words = (on_lab.folder / "calls").read_text().split()
        return [int(word.split("now-")[1]) for word in words if word.startswith("--starttime")]

    assert sorted(spans()) == sorted(spans()) == [3 * 86400, 30 * 86400]
    later = wait_for(lambda: time.sleep(1) or spans()[2:], "the cache to grow stale")
    assert max(later) < 3600


def test_a_hidden_queue_is_said_to_be_hidden(on_lab, lab):
    lab.reconfigure(PrivateData="jobs")
    lab.started(on_lab.submit("-G1", "-Ch100", "-t5", until("never")))
    assert "PrivateData" in on_lab("fit", "-G1", "-t5").stdout
