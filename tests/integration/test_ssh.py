"""ssh://HOST, through a real sshd on loopback. One host has Slurm, and one only hetq."""

import re
import tomllib

import pytest
from conftest import BUILD, Hetq, example_lab
from local_lab import SITE, drained, reaches, until
from slurm_lab import SYSTEM_PATH
from ssh_lab import set_up_client, sshd


@pytest.fixture(scope="module")
def lab():
    with example_lab("hpcats") as running:
        yield running


@pytest.fixture(scope="module")
def hosts(tmp_path_factory, lab):
    folder = tmp_path_factory.mktemp("ssh")
    set_up_client(folder)
    server = Hetq(folder)
    server.env["HETQ_ON"] = "local"
    server.write("hetq-home/site.toml", SITE)
    with sshd(folder, "gn001", server.env), sshd(folder, "login", lab.env):
        yield server
    server.slurm("scancel", "--me")
    drained(server)
    server("daemon", "--stop")


@pytest.fixture
def remote(hetq, hosts):
    hetq.env["PATH"] = f"{hosts.folder}/bin:{BUILD}:{SYSTEM_PATH}"
    return hetq


def test_a_site_is_shown_whole_without_the_host_that_does_not_answer(remote, lab):
    done = remote(
        "gpus",
        "--json",
        "--on=slurm,ssh://dead,ssh://gn001",
        env={"SLURM_CONF": str(lab.conf)},
        status=3,
    )
    assert "MI300A" in done.stdout and '"model":"L40S (stand-in)","cluster":"gn001"' in done.stdout
    assert "ssh://dead: dead does not answer" in done.stderr and "refused" in done.stderr
    fit = remote("fit", "-Crt", "--on=ssh://dead,ssh://gn001")
    assert "L40S" in fit.stdout and "does not answer" in fit.stdout


@pytest.mark.parametrize("host, need", [("gn001", "-Crt"), ("login", "-Cgpu=a100")])
def test_a_jobs_life(remote, host, need):
    remote.env["HETQ_ON"] = f"ssh://{host}"
    script = remote.write(
        "job.sh", '#!/bin/sh\n#SBATCH -J "it\'s"\necho "$1" $SLURM_GPUS_ON_NODE\n'
    )
    job = remote.submit("--hold", need, script, "$(a) 'b'")
    remote("update", "-t5", "--release", job)
    assert remote("logs", "-f", job).stdout == "$(a) 'b' 1\n"
    shown = remote.job(job)
    assert (shown["name"], shown["time_limit_s"], shown["state"]) == ("it's", 300, "COMPLETED")
    assert remote("run", need, "sh", "-c", "cat; exit 3", input="fed", status=3).stdout == "fed"
    remote("submit", "-W", need, "--wrap=exit 4", status=4)
    assert "vram" in remote("submit", "-Cvram>=999G", "--wrap=true", status=1).stderr
    study = remote.json("submit", "--each=gpu", need, "--wrap=true")["jobs"]
    assert reaches(remote, study[0]["id"], "COMPLETED")["gpus"] == 1
    endless = remote.submit(need, until("never"))
    remote("cancel", endless)
    reaches(remote, endless, "CANCELLED")


def test_a_log_comes_whole_in_several_pieces(remote):
    remote.env["HETQ_ON"] = "ssh://gn001"
    job = remote.submit("--wait", "--wrap=seq 9000000")
    same = remote("logs", job).stdout == "".join(f"{n + 1}\n" for n in range(9_000_000))
    assert same
    assert remote("logs", "-n1", job).stdout == "9000000\n"


@pytest.mark.parametrize("url", ["ssh://", "ssh://-oProxyCommand=x", "ssh://a b", "ssh://u@-x"])
def test_a_host_name_stays_a_host_name(remote, url):
    assert "is not a host" in remote("gpus", f"--on={url}", status=2).stderr


def test_discovery_folds_like_hosts_and_names_the_one_that_does_not_answer(remote, hosts):
    port = re.search(r"Host gn001\n  Port (\d+)", (hosts.folder / "ssh.conf").read_text())[1]
    with open(hosts.folder / "ssh.conf", "a") as conf:
        conf.write(f"Host gn002 gn003\n  Port {port}\n")
    done = remote("discover", "ssh://gn[001-003],dead", status=3)
    assert "dead does not answer" in done.stderr
    (there,) = tomllib.loads(done.stdout)["node"]
    (here,) = tomllib.loads(remote("discover").stdout)["node"]
    assert there == here | {"names": "gn[001-003]"}


def test_a_remote_slurm_is_imported_checked_and_saved(remote):
    remote("site", "import", "ssh://login", "-o", "site.toml")
    remote("snapshot", "--on=ssh://login", "saved")
    assert remote.json("site check", "site.toml", "--on=ssh://login,saved") == {
        "findings": [],
        "compared": ["ssh://login", "saved"],
        "failures": [],
    }
