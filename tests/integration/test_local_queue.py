"""Arrays, dependencies, limits and the commands that change them, on the one-machine engine."""

import signal
import time

import pytest
from local_lab import SITE, drained, pid_in, reaches, states, until, waits_for
from slurm_lab import wait_for


def test_an_array_is_throttled_shown_as_one_line_and_retried(local):
    script = "echo $SLURM_ARRAY_TASK_ID >> ran; until [ -e go ]; do sleep 0.02; done; "
    array = local.submit("-a1-6%2", f"--wrap={script} [ -e fixed -o $SLURM_ARRAY_TASK_ID -le 4 ]")
    assert [(job["id"], job["state"], job["reason"]) for job in local.json("jobs")["jobs"]] == [
        ("1_1", "RUNNING", None),
        ("1_2", "RUNNING", None),
        ("1_[3-6%2]", "PENDING", "JobArrayTaskLimit"),
    ]
    local("update", "--throttle=3", array)
    (line,) = local("jobs").stdout.splitlines()[1:]
    assert line.startswith("1_[1-6]") and line.endswith("0/6 done, 3 running")
    local.write("go", "")
    drained(local)
    assert local("jobs").stdout.endswith("4/6 done, 2 failed\n")
    assert len(local("jobs", "--tasks").stdout.splitlines()) == 7
    local.write("fixed", "")
    assert local("retry", "--failed", array).stdout == "Queued job 1_[5-6] again\n"
    drained(local)
    assert sorted((local.folder / "ran").read_text().split()) == list("12345566")
    assert set(states(local)) == {"COMPLETED"}
    assert local.json("usage")["usage"][0]["jobs"] == 8


def test_wait_exits_as_an_arrays_worst_task(local):
    local("submit", "-W", "-a0-3", "--wrap=exit $((SLURM_ARRAY_TASK_ID % 3))", status=2)


def test_dependencies_outlast_a_restart_and_follow_a_retry(local):
    first = local.submit(f"{until('go')}; test -e fixed")
    on_success = local.submit(f"-dafterok:{first}", "--wrap=true")
    on_failure = local.submit(f"-dafternotok:{first}", "--wrap=true")
    impatient = local.submit(f"-dafterok:{first}", "--kill-on-invalid-dep=yes", "--wrap=true")
    assert local.job(on_success)["reason"] == "Dependency"
    local("daemon", "--stop")
    local.write("go", "")
    reaches(local, on_failure, "COMPLETED")
    reaches(local, impatient, "CANCELLED")
    assert local.job(on_success)["reason"] == "DependencyNeverSatisfied"
    local.write("fixed", "")
    local("retry", first)
    reaches(local, on_success, "COMPLETED")


def test_hold_begin_and_update(local):
    job = local.submit("--hold", "--begin=now+1hour", "--wrap=echo $HETQ_GPU $SLURM_JOB_NAME")
    assert local.job(job)["reason"] == "JobHeldUser"
    local("update", "--release", job)
    assert local.job(job)["reason"] == "BeginTime"
    assert "nothing here can run" in local("update", "-G9", job, status=1).stderr
    local("update", "-Crt", "-Jrenamed", "--begin=now+2", job)
    assert local.job(job)["state"] == "PENDING"
    assert local("logs", "-f", job).stdout == "L40S (stand-in) renamed\n"
    assert "has already ended" in local("update", "-t5", job, status=1).stderr


def test_a_warning_comes_before_the_limit_and_a_kill_after_the_grace(local):
    script = "trap 'echo warned' USR1; trap '' TERM; echo $$ > pid; while :; do sleep 0.02; done"
    job = local.submit("-t1", "--signal=B:USR1@58", f"--wrap={script}")
    pid_in(local.folder / "pid")
    wait_for(lambda: "warned" in local("logs", job).stdout, "the warning", 10)
    assert "has started" in local("update", "-c2", job, status=1).stderr
    # No limit is shorter than a minute, so this is the one test that waits so long.
    assert reaches(local, job, "TIMEOUT", 90)["exit_code"] == 128 + signal.SIGKILL
    assert "DUE TO TIME LIMIT" in local("logs", job).stdout


def test_backfill(local):
    local.submit("-c3", "-t10", until("go"))
    head = local.submit("-c4", "--wrap=true")
    too_long = local.submit("-t20", "--wrap=true")
    local("submit", "-W", "-t5", "--wrap=true")
    assert [local.job(job)["reason"] for job in (head, too_long)] == ["Resources", "Priority"]


def test_a_job_requeues_itself(local):
    script = '[ "$SLURM_RESTART_COUNT" ] || { scontrol requeue $SLURM_JOB_ID; sleep 60; }'
    path = {"PATH": f"{local.build}/slurm:{local.env['PATH']}"}
    local("submit", "-W", "--open-mode=append", f"--wrap=echo ran; {script}", env=path)
    lines = local("logs", 1).stdout.splitlines()
    assert lines[0] == lines[-1] == "ran" and "DUE TO JOB REQUEUE" in lines[1]
    assert local.slurm("sacct", "-DXnP", "-oState").stdout.split() == ["REQUEUED", "COMPLETED"]


def test_a_drained_gpu_and_a_drained_machine(local):
    local("drain", "--gpu=0", "--reason=fan")
    local("daemon", "--stop")
    assert "GPU 0: drained: fan" in local("nodes").stdout
    assert local("run", "-Cgpu=h100", "printenv", "CUDA_VISIBLE_DEVICES").stdout == "stand-in-1\n"
    pair = local.submit("-G2", "--wrap=true")
    assert local.job(pair)["reason"] == "ReqNodeNotAvail"
    local("drain")
    local("resume", "--gpu=0")
    assert local.json("nodes")["nodes"][0]["state"] == "draining"
    assert local.job(pair)["state"] == "PENDING"
    local("resume")
    reaches(local, pair, "COMPLETED")
    assert "has no GPU '9'" in local("drain", "--gpu=9", status=2).stderr


def test_a_reservation_of_some_gpus(local):
    local("reserve", "class", "--gpus=2", "--accounts=cs101", "-t10")
    local("daemon", "--stop")
    assert local.json("reserve")["reservations"][0]["gpus"] == 2
    outsider = local.submit("-Cgpu=h100", "--wrap=true")
    local("run", "-Crt", "true")
    assert "is not for you" in local("run", "--reservation=class", "true", status=2).stderr
    local("run", "--reservation=class", "-Acs101", "-G2", "true")
    assert local.job(outsider)["state"] == "PENDING"
    assert "has that part" in local("reserve", "other", "--users=x", "-t5", status=1).stderr
    local("reserve", "--delete", "class")
    reaches(local, outsider, "COMPLETED")


def test_a_reservation_begins_and_ends_by_itself(local):
    local("reserve", "soon", "--accounts=a", "--begin=now+2", "-t0:02")
    inside = local.submit("-Aa", "--reservation=soon", "--wrap=sleep 60")
    outside = local.submit("--wrap=true")
    assert local.job(inside)["reason"] == "Reservation"
    time.sleep(5)
    assert [local.job(job)["state"] for job in (inside, outside)] == ["TIMEOUT", "COMPLETED"]


POLICY = """
[[account]]
name = "lab"
[[account]]
name = "closed"
users = ["someone-else"]
[[limit]]
gpus = 1
queued = 3
[[partition]]
name = "short"
nodes = "localhost"
default = true
default_time = "5"
max_time = "10"
[[partition]]
name = "long"
nodes = "localhost"
"""


@pytest.mark.parametrize(
    "flags, status, message",
    [
        (["-t20"], 1, "-p long"),
        (["-Aclosed"], 2, "you have no account 'closed'"),
        (["-G2"], 2, "you may use 1 GPU at once"),
        (["-a1-4"], 2, "you may have 3 jobs in the queue"),
    ],
)
def test_the_sites_policy_refuses(local, flags, status, message):
    local.write("hetq-home/site.toml", SITE + POLICY)
    assert message in local("submit", *flags, "--wrap=true", status=status).stderr


def test_the_sites_policy_applies(local):
    local.write("hetq-home/site.toml", SITE + POLICY)
    first = local.job(local.submit("-G1", until("go")))
    assert (first["account"], first["partition"], first["time_limit_s"]) == ("lab", "short", 300)
    waits_for(local, local.submit("-G1", "-plong", "--wrap=true"), "QOSMaxGRESPerUser")


def test_usage(local):
    local("run", "-G2", "-Alab", "sleep", "2")
    (row,) = local.json("usage", "--me")["usage"]
    assert (row["account"], row["gpu"]) == ("lab", "H100 SXM (stand-in)")
    assert round(row["gpu_hours"] * 3600) in (4, 6)
    assert "No job has run" in local("usage", "--since=now+5").stdout
