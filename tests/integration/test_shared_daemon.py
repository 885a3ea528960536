"""One daemon, run as root, for several real Unix users: Debian's `daemon`, `games` and `nobody`.

It sees an /etc/group of its own. Its GPUs are stand-ins whose device files are /dev/zero and
/dev/full.
"""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import BUILD, Hetq
from local_lab import alive, drained, pid_in, reaches, until
from slurm_lab import SYSTEM_PATH

SITE = """version = 1
grace_seconds = 1
operators = ["@hetq-operators"]
[[node]]
names = "localhost"
cpus = 4
memory = "4G"
gpus = [{ model = "L40S", count = 2, stand_in = true, device_files = ["/dev/zero", "/dev/full"] }]
"""
GROUPS = "hetq-operators:x:64001:games\nhetq-project:x:64002:daemon\n"
OPENS = "for f in zero full; do head -c1 /dev/$f >/dev/null 2>&1 && echo $f; done; true"


def runner(folder, name):
    user = pwd.getpwnam(name)
    hetq = Hetq(folder / name)
    hetq.folder.mkdir(0o700)
    os.chown(hetq.folder, user.pw_uid, user.pw_gid)
    hetq.build = folder / "bin"
    hetq.env |= {"HETQ_HOME": f"{folder}/home", "HETQ_ON": "local"}
    hetq.env["PATH"] = f"{hetq.build}:{SYSTEM_PATH}"
    hetq.identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
    return hetq


@pytest.fixture
def people():
    if subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("this takes root")
    with tempfile.TemporaryDirectory(prefix="hetq-shared-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copytree(BUILD / "slurm", folder / "bin/slurm", symlinks=True)
        for program in ("hetq", "hetq-system"):
            shutil.copy(BUILD / program, folder / "bin")
        (folder / "site.toml").write_text(SITE)
        (folder / "group").write_text(Path("/etc/group").read_text() + GROUPS)
        names = {"root": "root", "ann": "daemon", "bob": "nobody", "operator": "games"}
        yield SimpleNamespace(folder=folder, **{k: runner(folder, v) for k, v in names.items()})


def start_daemon(people, first="true"):
    """As the systemd unit does. `first` runs in its own mount namespace."""
    script = f"{first}; mount --bind group /etc/group; exec hetq-system daemon --site site.toml"
    daemon = subprocess.Popen(
        ["unshare", "--mount", "sh", "-ec", script],
        env=people.root.env,
        cwd=people.folder,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert "to all users" in daemon.stderr.readline()
    return daemon


@pytest.fixture
def machine(people, request):
    people.daemon = start_daemon(people, getattr(request, "param", "true"))
    people.limitations = people.root("nodes").stderr
    yield people
    people.root.slurm("scancel", "--partition=local")
    drained(people.root)
    people.daemon.terminate()
    people.daemon.communicate()


def test_a_job_runs_as_its_owner(machine):
    machine.ann("submit", "-W", "--wrap=id -un; id -G; cat $0 >/dev/null")
    output = machine.ann.folder / "slurm-1.out"
    assert output.read_text() == "daemon\n1 64002\n" and output.owner() == "daemon"
    assert machine.bob.job(1)["user"] == "daemon"


def test_files_are_opened_as_the_owner(machine):
    secret = machine.root.write("secret", "text")
    (machine.ann.folder / "link").symlink_to(secret)
    for flag in ("-olink", "-ilink", f"-D{secret.parent}"):
        job = machine.ann.slurm("sbatch", "--parsable", "-o/dev/null", flag, "--wrap=cat").stdout
        assert "Permission denied" in reaches(machine.ann, job.strip(), "FAILED")["reason"]
    assert secret.read_text() == "text"


def test_only_the_owner_or_an_operator_may_change_or_read_a_job(machine):
    ann, bob, operator = machine.ann, machine.bob, machine.operator
    running = ann.submit("-t10", f"{until('go')} # s3cret", env={"KEY": "s3cret"})
    waiting = ann.submit("--hold", "--wrap=true")
    for argv in (["cancel"], ["cancel", "-sUSR1"], ["update", "-t1"], ["update", "--hold"]):
        assert "is not yours" in bob(*argv, running, status=1).stderr
    assert "denied" in bob.slurm("scancel", waiting, status=1).stderr
    assert "denied" in bob.slurm("scontrol", "write", "batch_script", running, "-", status=1).stderr
    bob.slurm("srun", f"--jobid={running}", "true", status=1)
    for argv in (["drain"], ["reserve", "mine", "--users=nobody", "-t5"], ["daemon", "--stop"]):
        assert "only an operator" in bob(*argv, status=1).stderr
    assert "only an operator" in bob("submit", "--nice=-5", "--wrap=true", status=2).stderr
    stored = [path for path in (machine.folder / "home").rglob("*") if path.is_file()]
    assert bob("-ls", "s3cret", *stored, program="grep", status=2).stdout == ""
    assert (
        "s3cret" not in bob.slurm("scontrol", "show", "job").stdout + bob("jobs", "--json").stdout
    )

    for reader in (ann, operator):
        assert "s3cret" in reader.slurm("scontrol", "write", "batch_script", running, "-").stdout
    ann("update", "-t20", running, status=1)
    operator("update", "-t20", running)
    operator("update", "--hold", waiting)
    ann("update", "--release", waiting, status=1)
    operator("cancel", running)
    reaches(ann, running, "CANCELLED")


VERSION_2 = "! mountpoint -q /sys/fs/cgroup/devices || umount /sys/fs/cgroup/devices"


@pytest.mark.parametrize("machine", ["true", VERSION_2], ids=["as-is", "cgroup2"], indirect=True)
def test_a_job_cannot_open_gpus_that_it_was_not_given(machine):
    if "no device cgroup" in machine.limitations:
        pytest.skip("this machine has no device cgroups")
    machine.ann.submit("-G1", f"--wrap={OPENS}; echo $$ > pid; sleep 600")
    pid_in(machine.ann.folder / "pid")
    assert machine.ann("logs", 1).stdout == "zero\n"
    assert machine.ann.slurm("srun", "--jobid=1", "sh", "-c", OPENS).stdout == "zero\n"
    assert machine.bob("run", "-G1", "sh", "-c", OPENS).stdout == "full\n"
    assert machine.bob.slurm("salloc", "sh", "-c", OPENS).stdout == ""


def test_memory_is_limited(machine):
    if "no memory cgroup" in machine.limitations:
        pytest.skip("this machine has no memory cgroups")
    grow = "head -c 300M /dev/urandom | tail -c 299M >/dev/null"
    machine.ann("submit", "-W", "--mem=100M", f"--wrap={grow}", status=137)
    assert machine.ann.job(1)["state"] == "OUT_OF_MEMORY"
    assert (
        "more than its 100 MiB"
        in machine.ann("run", "--mem=100M", "sh", "-c", grow, status=137).stderr
    )
    machine.ann("run", "--mem=1G", "sh", "-c", grow)


def test_nothing_of_a_job_survives_even_the_killing_of_its_client(machine):
    stubborn = "setsid sh -c 'trap \"\" TERM; echo $$ > left; sleep 600' &"
    script = f"{stubborn} until [ -s left ]; do sleep 0.02; done"
    machine.ann("submit", "-W", f"--wrap={script}")
    assert not alive(pid_in(machine.ann.folder / "left"))
    if "no memory cgroup" not in machine.limitations:
        machine.bob("run", "sh", "-c", f"{{ {script}; }} >&- 2>&-; kill -9 $PPID", status=137)
        assert not alive(pid_in(machine.bob.folder / "left"))


def test_the_user_who_has_used_less_goes_first_even_after_a_restart(machine):
    machine.ann("run", "-G2", "sleep", "2")
    machine.root("drain")
    for _ in range(2):
        machine.ann.submit("--exclusive", f"--wrap=echo ann >> {machine.folder}/log")
    machine.bob.submit("--exclusive", f"--wrap=echo bob >> {machine.folder}/log")
    (machine.folder / "log").touch()
    (machine.folder / "log").chmod(0o666)
    machine.daemon.kill()
    machine.daemon.communicate()
    machine.daemon = start_daemon(machine)
    machine.root("resume")
    drained(machine.root)
    assert (machine.folder / "log").read_text().split() == ["bob", "ann", "ann"]


def test_a_personal_daemon_admits_only_its_owner(people):
    for person in (people.ann, people.bob, people.root):
        person.env["HETQ_HOME"] = f"{people.ann.folder}/hetq-home"
    people.ann("run", "true")
    try:
        assert "another user's own" in people.bob("jobs", status=3).stderr
        # Even where the folders have been opened up.
        for folder in (people.ann.folder, people.ann.state.parent, people.ann.state):
            folder.chmod(0o755)
        probe = (
            "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]);"
            "s.settimeout(20); print(len(s.recv(1)))"
        )
        done = people.bob("-c", probe, people.ann.state / "socket", program="/usr/bin/python3")
        assert done.stdout == "0\n"
    finally:
        people.ann("daemon", "--stop")
