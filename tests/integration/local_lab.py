"""Helpers for tests of the one-machine engine."""

import os
import signal
import socket
from pathlib import Path

from slurm_lab import wait_for

SITE = """version = 1
grace_seconds = 1
[[node]]
names = "localhost"
cpus = 4
memory = "8G"
gpus = [
  { model = "H100 SXM", count = 2, stand_in = true },
  { model = "L40S", count = 1, stand_in = true },
  { model = "MI210", count = 1, stand_in = true },
]
"""


def until(name):
    """A job that runs until the file exists."""
    return f"--wrap=until [ -e {name} ]; do sleep 0.02; done"


def reaches(hetq, job, state, seconds=60):
    def arrived():
        return (now := hetq.job(job))["state"] == state and now

    return wait_for(arrived, f"job {job} to be {state}", seconds)


def states(hetq):
    return [job["state"] for job in hetq.json("jobs")["jobs"]]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def pid_in(path):
    return int(wait_for(lambda: path.exists() and path.read_text().strip(), path.name))


def connect(hetq):
    peer = socket.socket(socket.AF_UNIX)
    folder = os.open(hetq.state, os.O_PATH)
    try:
        peer.connect(f"/proc/self/fd/{folder}/socket")
    except OSError:
        peer.close()
        raise
    finally:
        os.close(folder)
    return peer


def daemon_pid(hetq):
    with connect(hetq) as peer:
        return int.from_bytes(peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4), "little")


def kill_daemon(hetq):
    pid = daemon_pid(hetq)
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not alive(pid), "the daemon to die")


def waits_for(hetq, job, reason):
    return wait_for(lambda: hetq.job(job)["reason"] == reason, f"{job} to wait for {reason}")


def drained(hetq, seconds=60):
    wait_for(lambda: not hetq.slurm("squeue", "-h").stdout, "the queue to drain", seconds)
