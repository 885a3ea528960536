"""hetq, installed outside the checkout. HETQ_TEST_TARBALL adds a tarball to the ways tried."""

import os
import platform
import subprocess

import pytest
from conftest import BUILD, ROOT
from slurm_lab import SYSTEM_PATH


def run(*argv):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (file,) = folder.glob("hetq_*.deb")
    return file


@pytest.fixture(scope="module", params=["cmake", "deb", "tarball"])
def prefix(request, tmp_path_factory):
    """Moved after it was laid out, to a path with a space."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "cmake":
        run("cmake", "--install", BUILD, "--prefix", top := folder / "top")
    elif request.param == "deb":
        run("dpkg-deb", "-x", request.getfixturevalue("deb"), folder)
        top = folder / "usr"
    else:
        tarball = os.environ.get("HETQ_TEST_TARBALL") or pytest.skip("HETQ_TEST_TARBALL is not set")
        run("tar", "-C", folder, "-xf", tarball)
        top = folder / "hetq" / platform.machine()
    return top.rename(folder / "moved here")


@pytest.fixture
def installed(hetq, prefix):
    hetq.env |= {"PATH": f"{prefix}/bin:{SYSTEM_PATH}", "HETQ_ON": "local"}
    return hetq


def test_it_runs_a_job_and_finds_its_examples(installed):
    assert installed("run", "echo", "hello").stdout == "hello\n"
    fit = ["fit", "--on=examples/vacc.toml"]
    script = installed(*fit, "examples/solver.sh", status=2).stderr.partition("example is ")[2]
    assert installed.json(*fit, script.strip())["feasible"]
    job = ["srun", "-pmi300x", "-Ado018", "-G1", "printenv", "HETQ_GPU"]
    assert "MI300X" in installed("rehearse", "examples/cosma.toml", "--", *job).stdout


def test_it_finds_its_own_parts(installed, prefix):
    assert installed("slurm-path").stdout.startswith(str(prefix))
    assert "has no port" in installed("serve", "--listen=x", status=2).stderr
    assert installed("-w", "hetq-fit", program="man").stdout.startswith(str(prefix))
    installed("site", "slurm-conf", "examples/vacc.toml", "-o", "conf")
    assert (
        str(prefix).replace(" ", r"\032") in (installed.folder / "conf/hetq-hook.lua").read_text()
    )


def test_the_deb_has_the_units_and_the_hook(deb):
    listing = run("dpkg-deb", "--contents", deb)
    for name in "system/hetq.service", "hetq/hetq_hook.so", "vendor-completions/_hetq", "copyright":
        assert f"/{name}\n" in listing
    assert {line.split()[1] for line in listing.splitlines()} == {"root/root"}
    assert not [line for line in listing.splitlines() if line[0] == "d" and line[7:10] != "r-x"]
    assert "libc6" in run("dpkg-deb", "--field", deb, "Depends")


def test_the_check_of_symbol_versions(hetq):
    check, program = ROOT / "scripts/check-glibc", BUILD / "hetq-system"
    hetq(platform.libc_ver()[1], program, program=check)
    assert "needs glibc 2.3" in hetq("2.28", program, program=check, status=1).stderr
