"""The one-machine engine, with real processes. Its GPUs are stand-ins."""

import os
import pty
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from local_lab import alive, pid_in, reaches, states, until
from slurm_lab import wait_for


def test_it_discovers_this_machine(hetq):
    (node,) = hetq.json("nodes", "--on=local")["nodes"]
    assert (node["cpus"], node["arch"]) == (len(os.sched_getaffinity(0)), os.uname().machine)
    assert node["memory_mib"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") >> 20


def test_a_script_runs_with_its_arguments_directory_and_environment(local):
    header = "#!/bin/sh\n#SBATCH -J demo -c2 -o %x-%j.out -e %x.err\n"
    body = 'echo "$1|$MARK|$PWD|$SLURM_CPUS_PER_TASK|$(umask)"; echo oops >&2; exit 4\n'
    local.write("job.sh", header + body)
    done = local("submit", "-W", "job.sh", "a b", env={"MARK": "x;y"}, umask=0o027, status=4)
    assert done.stdout == "Submitted batch job 1\n"
    assert (local.folder / "demo-1.out").read_text() == f"a b|x;y|{local.folder}|2|0027\n"
    assert local("logs", "--error", 1).stdout == "oops\n"
    assert (local.job(1)["state"], local.job(1)["exit_code"]) == ("FAILED", 4)


def test_the_script_runs_as_it_was_when_submitted(local):
    local.submit("--exclusive", until("go"))
    job = local.submit(local.write("job.sh", "\ufeff#!/bin/sh\r\necho first\r\n"))
    local.write("job.sh", "#!/bin/sh\necho second\n")
    local.write("go", "")
    assert local("logs", "-f", job).stdout == "first\n"


def test_a_job_sees_only_its_own_gpus(local):
    def visible(*args):
        inherited = {"CUDA_VISIBLE_DEVICES": "0", "HIP_VISIBLE_DEVICES": "1"}
        lines = local("run", *args, "env", env=inherited).stdout.splitlines()
        return {line for line in lines if "VISIBLE" in line}

    assert visible("-G2", "-Cfp64&cuda") == {"CUDA_VISIBLE_DEVICES=stand-in-0,stand-in-1"}
    assert visible("-Crt") == {"CUDA_VISIBLE_DEVICES=stand-in-2"}
    assert visible("--gres=gpu:mi210:1") == {"ROCR_VISIBLE_DEVICES=stand-in-3"}
    assert visible() == {"CUDA_VISIBLE_DEVICES=", "ROCR_VISIBLE_DEVICES=-1"}
    assert "vendor=amd" in local("run", "-Cfp64", "true", status=2).stderr
    assert all("stand-in" in gpu["model"] for gpu in local.json("gpus")["gpus"])


def test_gpus_from_nvidia_smi_are_given_by_uuid(hetq):
    table = (
        "uuid, name, memory.total [MiB], mig.mode.current, compute_cap\n"
        "GPU-aa, Tesla T4, 15360 MiB, [N/A], 7.5\n"
        "GPU-bb, NVIDIA A100-SXM4-80GB, 81920 MiB, Disabled, 8.0\n"
    )
    stand_in = hetq.write("bin/nvidia-smi", f"#!/bin/sh\ncat <<END\n{table}END\n")
    env = {"PATH": f"{stand_in.parent}:{hetq.env['PATH']}", "HETQ_ON": "local"}
    done = hetq("run", "-C", "vram>=80G", "printenv", "CUDA_VISIBLE_DEVICES", env=env)
    assert done.stdout == "GPU-bb\n"


def test_a_broken_driver_is_reported(hetq):
    stand_in = hetq.write("bin/nvidia-smi", "#!/bin/sh\necho 'Driver/library mismatch'; exit 18\n")
    done = hetq("gpus", "--on=local", env={"PATH": f"{stand_in.parent}:{hetq.env['PATH']}"})
    assert "nvidia-smi fails: Driver/library mismatch" in done.stderr


@pytest.mark.parametrize("ask", [["-c3"], ["--mem=5G"], ["-G2"]])
def test_jobs_queue_for_cpus_memory_and_gpus(local, ask):
    local.submit(*ask, until("go"))
    second = local.submit(*ask, "--wrap=true")
    assert (local.job(second)["state"], local.job(second)["reason"]) == ("PENDING", "Resources")
    assert local.json("fit", *ask)["options"][0]["start"] is None
    local.write("go", "")
    reaches(local, second, "COMPLETED")


def test_a_later_job_passes_only_on_what_the_first_does_not_need(local):
    local.submit("-Cgpu=h100", until("go"))
    local.submit("-G2", "-Cgpu=h100", until("stay"))
    local.submit("-Cgpu=h100", until("stay"))
    local.submit("-Crt", until("stay"))
    assert states(local) == ["RUNNING", "PENDING", "PENDING", "RUNNING"]
    local.write("go", "")
    reaches(local, 2, "RUNNING")
    assert local.job(3)["state"] == "PENDING"


def test_no_gpu_is_held_twice_under_load(local):
    claim = 'mkdir "$CUDA_VISIBLE_DEVICES" && sleep 0.05 && rmdir "$CUDA_VISIBLE_DEVICES"'
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda _: local.submit("-Ccuda", f"--wrap={claim}"), range(40)))
    assert sorted(map(int, ids)) == list(range(1, 41))
    wait_for(lambda: not {"PENDING", "RUNNING"} & set(states(local)), "the queue to drain")
    assert set(states(local)) == {"COMPLETED"}


def test_nothing_of_a_job_survives_it(local):
    local("submit", "-W", "--wrap=setsid sleep 600 & echo $! > left")
    assert not alive(pid_in(local.folder / "left"))
    job = local.submit("--wrap=setsid sleep 600 & echo $! > kept; wait")
    pid = pid_in(local.folder / "kept")
    local("cancel", job)
    reaches(local, job, "CANCELLED")
    assert not alive(pid)
    assert "has already ended" in local("cancel", job).stderr


def test_a_signal_reaches_the_job(local):
    job = local.submit("--wrap=trap 'exit 9' USR1; echo $$ > ready; while :; do sleep 0.02; done")
    pid_in(local.folder / "ready")
    local("cancel", "-s", "USR1", job)
    assert reaches(local, job, "FAILED")["exit_code"] == 9


def test_run_passes_input_output_and_status(local):
    assert local("run", "sh", "-c", "cat; exit 3", input="text", status=3).stdout == "text"
    assert "cannot run nosuch" in local("run", "nosuch", status=127).stderr
    local("run", "sh", "-c", "kill -9 $$", status=137)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_client_that_dies_frees_what_it_held(local, how):
    running = local.spawn("run", "-c4", "sh", "-c", "echo $$ > pid; exec sleep 600")
    pid = pid_in(local.folder / "pid")
    waiting = local.spawn("run", "true", stderr=subprocess.PIPE)
    waiting.stderr.readline()
    for client in (waiting, running):
        client.send_signal(how)
        client.communicate()
    wait_for(lambda: states(local) == ["CANCELLED"] * 2, "both to end")
    assert not alive(pid)


def test_shell_has_the_terminal(local):
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvpe("hetq", ["hetq", "shell", "-Crt"], local.env | {"SHELL": "/bin/bash"})
    os.write(terminal, b'test -t 0 && echo "got $HETQ_GPU"; exit 5\n')
    seen = b""
    while b"got L40S" not in seen:
        seen += os.read(terminal, 1024)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 5
    os.close(terminal)


@pytest.mark.parametrize(
    "flags, status, message",
    [
        (["--licenses=x"], 2, "cannot honour --licenses"),
        (["--array=3-1"], 2, "--array: '3-1' is not a list of array tasks"),
        (["--array=1-999999"], 2, "at most 200000 tasks"),
        (["--dependency=afterok:1"], 2, "--dependency: there is no job 1"),
        (["--begin=soon"], 2, "--begin: 'soon' is not a time"),
        (["--signal=X@5"], 2, "--signal: 'X' is not a signal"),
        (["--reservation=x"], 2, "there is no reservation 'x'"),
        (["--share-gpu=90G"], 1, "no GPU here has more than 75.6 GiB to share"),
        (["--share-gpu=1G", "-G2"], 2, "a part of one GPU"),
        (["--image=x"], 2, "--image is not an option"),
        (["-o", "missing/out"], 2, "could not write out in"),
        (["-D", "missing"], 2, "there is no folder"),
        (["-p", "gpu"], 2, "there is no partition 'gpu'"),
        (["-N2"], 1, "the most there is 1 node"),
        (["-c5"], 1, "the most there is 4 CPUs"),
        (["-G3"], 1, "the most there is 2 GPUs"),
        (["-C", "vram>=100G"], 1, "-C 'vram>=80G'"),
    ],
)
def test_what_cannot_be_honoured_makes_no_job(local, flags, status, message):
    assert message in local("submit", *flags, "--wrap=true", status=status).stderr
    assert states(local) == []


def test_a_hint_gets_a_notice(local):
    done = local("submit", "-W", "--mail-type=END", "--wrap=true")
    assert "--mail-type has no effect" in done.stderr


def test_export_none_and_text_that_is_not_utf8(local):
    env = {"SECRET": "s", "ODD": os.fsdecode(b"\xff")}
    assert "SECRET" not in local("run", "--export=NONE", "env", env=env).stdout
    local("submit", "-W", "-J", env["ODD"], '--wrap=printf %s "$ODD" > odd', env=env)
    assert (local.folder / "odd").read_bytes() == b"\xff"
    assert local.job(2)["name"] == "\ufffd"


def test_logs_last_lines(local):
    local("submit", "-W", "--wrap=seq 100000")
    assert local("logs", "-n2", 1).stdout == "99999\n100000\n"
    assert len(local("logs", "-n", 50000, 1).stdout.split()) == 50000
    assert local.json("logs", "-n1", 1)["text"] == "100000\n"


def test_the_daemon_in_the_foreground(local):
    daemon = local.spawn("daemon", "--personal", stderr=subprocess.PIPE)
    assert "serving 4 CPUs and 4 GPUs" in daemon.stderr.readline()
    assert "running already" in local("daemon", "--personal", status=1).stderr
    local("run", "true")
    daemon.terminate()
    daemon.communicate()
    assert daemon.returncode == 0
    assert local.state.stat().st_mode & 0o777 == 0o700


def test_a_bad_site_file_or_a_newer_database_is_named(hetq):
    site = hetq.write("hetq-home/site.toml", 'version = 1\n[[node]]\nnames = "x"\ncpu_s = 4\n')
    assert "site.toml:4: 'cpu_s' is not a key" in hetq("nodes", "--on=local", status=2).stderr
    site.unlink()
    (path,) = (site.parent / name / "jobs.db" for name in os.listdir(site.parent))
    database = sqlite3.connect(path)
    database.execute("PRAGMA user_version = 99")
    database.close()
    assert "newer than this hetq" in hetq("jobs", "--on=local", status=3).stderr


def test_a_job_is_told_its_hardware(local):
    names = ["HETQ_GPU", "HETQ_TARGET", "HETQ_ARCH"]
    told = local("run", "-Cvendor=amd", "printenv", *names).stdout.splitlines()
    assert told == ["MI210 (stand-in)", "gfx90a", os.uname().machine]


def test_jobs_are_bound_to_cpus_of_their_own(hetq):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("this takes two CPUs")
    script = "grep Cpus_allowed_list /proc/self/status; touch $SLURM_ARRAY_TASK_ID; "
    script += "until [ -e 1 -a -e 2 ]; do sleep 0.02; done"
    hetq("submit", "--on=local", "-W", "-a1-2", f"--wrap={script}")
    bound = {hetq("logs", "--on=local", f"1_{task}").stdout.split()[1] for task in (1, 2)}
    assert len(bound) == 2 and all(cpu.isdigit() for cpu in bound)


def test_a_job_has_its_submitters_limits(local):
    local("nodes")
    script = "ulimit -Sn 77; hetq submit -W --wrap='ulimit -Sn'"
    subprocess.run(["sh", "-c", script], env=local.env, cwd=local.folder, check=True)
    assert local("logs", 1).stdout == "77\n"


def test_run_inside_a_job_is_a_step(local):
    script = "hetq run -n2 -l --gpus-per-task=1 printenv SLURM_JOB_ID CUDA_VISIBLE_DEVICES"
    local("submit", "-W", "-n2", "-G2", f"--wrap={script}")
    lines = sorted(local("logs", 1).stdout.splitlines())
    assert lines == ["0: 1", "0: stand-in-0", "1: 1", "1: stand-in-1"]


def test_slurms_commands_are_on_no_path_unasked(local):
    folder = local("slurm-path").stdout.strip()
    assert {"sbatch", "srun", "noderes"} <= set(os.listdir(folder))
    assert "sbatch" not in os.listdir(os.path.dirname(folder))
    script = '--wrap=echo "$PATH"; srun -l /bin/echo step'
    local("submit", "-W", script, env={"PATH": os.path.dirname(folder)})
    assert local("logs", 1).stdout == f"{os.path.dirname(folder)}:{folder}\n0: step\n"
    local("submit", "-W", '--wrap=echo "$PATH" # srun')
    assert folder not in local("logs", 2).stdout, "a real srun is on this PATH"
