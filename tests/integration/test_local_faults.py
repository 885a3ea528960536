"""Nothing is lost when the daemon, a keeper, the machine or the disk fails."""

import os
import random
import resource
import signal
import sqlite3
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from local_lab import alive, connect, daemon_pid, drained, kill_daemon, pid_in, reaches, until
from slurm_lab import wait_for


def test_jobs_outlive_a_killed_daemon(local):
    ending = local.submit("-c2", f"{until('go')}; echo $$ > ended; exit 6")
    running = local.submit("-c2", until("stay"))
    waiting = local.submit("-c2", "--wrap=echo once >> log")
    reaches(local, running, "RUNNING")
    kill_daemon(local)
    local.write("go", "")
    pid_in(local.folder / "ended")
    assert reaches(local, ending, "FAILED")["exit_code"] == 6
    reaches(local, waiting, "COMPLETED")
    assert (local.folder / "log").read_text() == "once\n"
    assert local.job(running)["state"] == "RUNNING"
    local("cancel", running)
    reaches(local, running, "CANCELLED")


def test_a_killed_keeper_takes_its_job_with_it(local):
    job = local.submit("--wrap=sleep 600 & echo $! > child; echo $PPID > keeper; wait")
    os.kill(pid_in(local.folder / "keeper"), signal.SIGKILL)
    reaches(local, job, "NODE_FAIL")
    wait_for(lambda: not alive(pid_in(local.folder / "child")), "the orphan to end")


def test_run_waits_its_turn_even_across_a_daemon_restart(local):
    local.submit("--exclusive", until("go"))
    client = local.spawn("run", "echo", "ran", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert "waiting for resources" in client.stderr.readline()
    kill_daemon(local)
    local.write("go", "")
    assert client.communicate(timeout=60)[0] == "ran\n"


def test_every_job_runs_once_through_200_kills(local):
    record = "--wrap=echo $SLURM_JOB_ID >> log; exit $((SLURM_JOB_ID % 3))"
    finished = threading.Event()
    accepted = []

    def submit_until_finished(flags, tasks):
        while not finished.is_set():
            first = int(local.submit(*flags, "-o/dev/null", record))
            accepted.extend(range(first, first + tasks))

    chance = random.Random(1)
    local("nodes")
    with ThreadPoolExecutor(3) as pool:
        loads = [([], 1), (["-Ccuda"], 1), (["-a1-4"], 4)]
        clients = [pool.submit(submit_until_finished, *load) for load in loads]
        try:
            kills = set()
            while min(len(kills), len(accepted)) < 200 and not any(c.done() for c in clients):
                time.sleep(chance.uniform(0, 0.03))
                try:
                    os.kill(pid := daemon_pid(local), signal.SIGKILL)
                except OSError:  # The next is still starting.
                    continue
                kills.add(pid)
        finally:
            finished.set()
    for client in clients:
        client.result()
    accepted.sort()
    drained(local, 120)
    assert min(len(kills), len(accepted)) >= 200
    assert sorted(map(int, (local.folder / "log").read_text().split())) == accepted
    ends = local.slurm("sacct", "-XnP", "-oJobIDRaw,ExitCode", "-Snow-1hour").stdout.split()
    assert sorted(ends) == sorted(f"{job}|{job % 3}:0" for job in accepted)


def test_a_daemon_that_a_job_starts_is_not_ended_with_it(local):
    job = local.submit(f"{until('go')}; hetq submit --wrap='sleep 0.5; echo $$ > inner'")
    reaches(local, job, "RUNNING")
    kill_daemon(local)
    local.write("go", "")
    pid_in(local.folder / "inner")
    assert reaches(local, job, "COMPLETED") and reaches(local, 2, "COMPLETED")


def test_steps_need_no_daemon(local):
    local.submit(f"{until('go')}; hetq run sh -c 'echo $$ > stepped'")
    reaches(local, 1, "RUNNING")
    local("daemon", "--stop")
    local.write("go", "")
    pid_in(local.folder / "stepped")
    assert not (local.state / "socket").exists()


def test_an_upgrade_replaces_the_program_under_running_jobs(local):
    old = local.write("bin/hetq", "")
    old.write_bytes((local.build / "hetq").read_bytes())
    local("submit", f"{until('go')}; exit 7", program=old)
    old.unlink()
    local("submit", "-W", "--wrap=true")
    local("daemon", "--stop")
    assert local.job(1)["state"] == "RUNNING"
    local.write("go", "")
    assert reaches(local, 1, "FAILED")["exit_code"] == 7


def test_after_a_reboot_jobs_are_requeued_or_marked(local):
    script = "echo $PPID > keeper$SLURM_JOB_ID; [ $SLURM_RESTART_COUNT ] || exec sleep 600"
    again = local.submit(f"--wrap={script}")
    once = local.submit("--no-requeue", f"--wrap={script}")
    keepers = [pid_in(local.folder / f"keeper{job}") for job in (again, once)]
    kill_daemon(local)
    for keeper in keepers:
        os.kill(keeper, signal.SIGKILL)
        wait_for(lambda: not alive(keeper), "the keeper to die")
    # The store is made to say that they started in another boot.
    boot = Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
    with sqlite3.connect(local.state / "jobs.db") as database:
        for key, record in database.execute("SELECT key, record FROM jobs").fetchall():
            earlier = record.replace(boot, b"0" * len(boot))
            database.execute("UPDATE jobs SET record = ? WHERE key = ?", (earlier, key))
    database.close()
    reaches(local, again, "COMPLETED")
    assert reaches(local, once, "NODE_FAIL")["reason"] == "the machine restarted"


def test_a_shutdown_requeues_a_job(local):
    job = local.submit("--wrap=echo $PPID > keeper; [ $SLURM_RESTART_COUNT ] || exec sleep 600")
    os.kill(pid_in(local.folder / "keeper"), signal.SIGTERM)
    reaches(local, job, "COMPLETED")


@pytest.fixture
def small_disk(hetq):
    home = hetq.folder / "hetq-home"
    home.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", home]).returncode != 0:
        pytest.skip("this takes the right to mount")
    yield home
    hetq("daemon", "--stop")
    subprocess.run(["umount", "--lazy", home], check=True)


def test_a_full_disk_refuses_new_jobs_and_damages_nothing(small_disk, local):
    ending = local.submit("-c3", f"{until('go')}; exit 5")
    doomed = local.submit("--wrap=echo $$ > pid; sleep 600")
    waiting = local.submit("-c2", "--wrap=echo once >> log")
    pid = pid_in(local.folder / "pid")
    with open(small_disk / "filler", "wb", buffering=0) as filler, pytest.raises(OSError):
        while True:
            filler.write(bytes(4096))
    refusal = local("submit", "--wrap=" + "#" * 50_000, status=3)
    assert "disk is full" in refusal.stderr and refusal.stdout == ""
    local("cancel", doomed, status=None)
    wait_for(lambda: not alive(pid), "the job to be cancelled")
    local.write("go", "")
    assert reaches(local, ending, "FAILED")["exit_code"] == 5
    kill_daemon(local)
    (small_disk / "filler").unlink()
    reaches(local, waiting, "COMPLETED")
    assert [(job["state"], job["exit_code"]) for job in local.json("jobs")["jobs"]] == [
        ("FAILED", 5),
        ("CANCELLED", 143),
        ("COMPLETED", 0),
    ]
    assert (local.folder / "log").read_text() == "once\n"


def test_slow_and_flooding_clients_stall_no_one(local):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    local.submit("--hold", "-a1-5000", "--wrap=true")
    pid = daemon_pid(local)
    list_everything = struct.pack("<II", 6, 2) + bytes([6, 4])
    noise = random.Random(1)
    calls = [b"", b"\x10", struct.pack("<I", 1 << 31), struct.pack("<I", 1 << 20) + bytes(9999)]
    peers = [connect(local) for _ in range(3000)]
    for index, peer in enumerate(peers):
        # Operation 0 would stop the daemon, as its owner may.
        junk = struct.pack("<II", 65, 61) + bytes([noise.randrange(1, 11) * 2, 4])
        call = [*calls, junk + noise.randbytes(59), list_everything][index % 6]
        try:
            peer.sendall(call)
        except OSError:  # It was dropped to make room.
            pass
    assert local("run", "echo", "served").stdout == "served\n"
    assert daemon_pid(local) == pid
    peak = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
    assert int(peak) < 200_000 or "sanitizers" in str(local.build)
    for peer in peers:
        peer.close()
