"""Forecasts, why and --choose on the one-machine engine."""

import pytest
from local_lab import drained, reaches, until, waits_for

SPEEDS = "name,h100,l40s\ntrain,1,0.1\n"


def test_why_a_job_waits_and_what_would_start_it(local):
    first = local.submit("-Cgpu=l40s", "-t30", until("go"))
    job = local.submit("-Cgpu=l40s", "-t30", until("go"))
    reaches(local, first, "RUNNING")
    answer = local.json("why", job)
    assert (answer["cause"], answer["blockers"], answer["can_start"]) == (
        "resources",
        [first],
        True,
    )
    assert answer["start"]["p10"] < answer["start"]["p50"] < answer["finish"]["p50"]
    assert "time limits alone" in local("jobs").stderr
    best = answer["suggestions"][0]
    assert best["saves_s"] > 60 and "H100" in best["effect"]
    local("-c", best["command"], program="sh")
    reaches(local, job, "RUNNING")


def test_nothing_is_forecast_without_a_basis(local):
    reaches(local, local.submit("-Cgpu=l40s", until("go")), "RUNNING")
    (option,) = local.json("fit", "-Cgpu=l40s")["options"]
    assert (option["start"], option["finish"]) == (None, None)
    assert "nothing tells when" in local("why", local.submit("-Cgpu=l40s", "--wrap=true")).stdout


def test_an_array_is_done_when_its_last_task_is(local):
    def finish(*flags):
        return local.json("fit", "-Cgpu=h100", "-t60", *flags)["options"][0]["finish"]["p50"]

    assert finish() < finish("-a1-20") < finish("-a1-20%1")
    array = local.submit("-a1-3%1", until("go"))
    waits_for(local, f"{array}_2", "JobArrayTaskLimit")
    answer = local.json("why", array)
    assert (answer["cause"], answer["blockers"]) == ("array-limit", [f"{array}_1"])


def test_a_drained_gpu(local):
    local("drain", "--gpu=2", "--reason=too hot")
    answer = local.json("why", local.submit("-Cgpu=l40s", "--wrap=true"))
    assert (answer["cause"], answer["can_start"]) == ("out-of-service", False)
    assert "too hot" in answer["details"][0]


@pytest.mark.parametrize(
    "output, cause, ask",
    [
        ("torch.OutOfMemoryError: CUDA out of memory.", "gpu-memory", "--constraint=vram>=64G"),
        ("no kernel image is available", "no-kernel-image", "--constraint=target=sm_90"),
        ("terminate called after throwing std::bad_alloc", "host-memory", "--mem=2G"),
        ("./a.out: cannot execute binary file: Exec format error", "wrong-architecture", None),
        ("\033[2Jsomething else", "failed", None),
    ],
)
def test_why_a_job_failed(local, output, cause, ask):
    job = local.submit("-Cgpu=l40s", "--mem=1G", f"--wrap=echo '{output}' >&2; exit 1")
    reaches(local, job, "FAILED")
    answer = local.json("why", job)
    assert answer["cause"] == cause and output in answer["details"][0]
    assert [each["args"][0] for each in answer["suggestions"][:1]] == ([ask] if ask else [])
    assert "\033" not in local("why", job).stdout


def test_soonest_takes_the_fast_gpu_and_decides_again(local):
    local.write("hetq-home/speeds.csv", SPEEDS)
    train = ["-Jtrain", "-Ccuda", "-o/dev/null"]
    assert "L40S" in local("run", "--choose=as-asked", *train[:2], "printenv", "HETQ_GPU").stdout
    local("submit", "--wait", "-a1-2", *train, "--wrap=sleep 1")
    busy = [local.submit(*train, until("go")) for _ in range(2)]
    assert all("H100" in reaches(local, job, "RUNNING")["gpu"] for job in busy)
    # Those should end in a second, so it waits. They do not, and in the end it gives up on them.
    job = local.submit(*train, until("go"))
    assert local.json("why", job)["cause"] == "faster-gpu"
    assert "L40S" in reaches(local, job, "RUNNING")["gpu"]


def test_speeds_are_learned(local):
    script = "--wrap=case $HETQ_GPU in *H100*) sleep 1;; *) sleep 4;; esac"
    for gpu in ("h100", "h100", "h100", "l40s", "l40s"):
        local.submit("-Jlearner", f"-Cgpu={gpu}", script)
    drained(local)
    answer = local.json("fit", "-Jlearner", "-Ccuda")
    assert [("H100" in o["gpu"], o["soonest"], o["left_out"]) for o in answer["options"]] == [
        (True, True, None),
        (False, False, "later"),
    ]
    assert "H100" in local("run", "-Jlearner", "-Ccuda", "printenv", "HETQ_GPU").stdout
    assert "L40S" in local("run", "-Jother", "-Ccuda", "printenv", "HETQ_GPU").stdout


def test_a_broken_table_of_speeds_stops_no_job(local):
    local.write("hetq-home/speeds.csv", "name,h100\ntrain,quick\n")
    assert "speeds.csv:2" in local("run", "-Ccuda", "true").stderr
    assert "speeds.csv:2" in local("fit", "-Ccuda").stderr
