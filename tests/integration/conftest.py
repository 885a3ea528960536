"""The tests here run the real executable, as a user would."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
from local_lab import SITE, drained
from slurm_lab import SYSTEM_PATH, Lab, from_site_file

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HETQ_BUILD", ROOT / "build/release")).resolve()
EXAMPLES = ROOT / "examples"


class Hetq:
    """Runs hetq in a folder and with a home of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {
            "PATH": f"{BUILD}:{SYSTEM_PATH}",
            "HOME": str(folder),
            "HETQ_HOME": str(folder / "hetq-home"),
        }
        self.state = folder / "hetq-home" / socket.gethostname().partition(".")[0]
        self.build = BUILD
        self.identity = {}

    def __call__(self, *argv, status=0, env=None, program="hetq", **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run(
            [program, *map(str, argv)],
            env=self.env | (env or {}),
            cwd=self.folder,
            capture_output=True,
            text=True,
            errors="replace",
            **{"timeout": 120} | self.identity | options,
        )
        assert status in (None, done.returncode), f"{argv}\n{done.stdout}{done.stderr}"
        return done

    def slurm(self, command, *argv, **options):
        """One of Slurm's commands, as hetq provides it."""
        return self(*argv, program=self.build / "slurm" / command, **options)

    def spawn(self, *argv, **options):
        options |= self.identity
        options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.Popen(
            ["hetq", *map(str, argv)], env=self.env, cwd=self.folder, text=True, **options
        )

    def json(self, command, *argv, **options):
        return json.loads(self(*command.split(), "--json", *argv, **options).stdout)

    def submit(self, *argv, **options):
        return self.json("submit", *argv, **options)["id"]

    def job(self, job_id):
        return self.json("jobs", job_id)["jobs"][0]

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        path.chmod(0o755)
        return path


@pytest.fixture
def hetq(tmp_path):
    runner = Hetq(tmp_path)
    yield runner
    if (tmp_path / "hetq-home").exists():
        runner("daemon", "--stop")


@pytest.fixture
def local(hetq):
    """hetq, on a one-machine engine with stand-in GPUs."""
    hetq.write("hetq-home/site.toml", SITE)
    hetq.env["HETQ_ON"] = "local"
    yield hetq
    hetq.slurm("scancel", "--me")
    drained(hetq)


@pytest.fixture
def on_lab(hetq, lab):
    """hetq, on the Slurm of the module's `lab` fixture, which is left empty."""
    hetq.env["SLURM_CONF"] = str(lab.conf)
    yield hetq
    lab.clear()


@pytest.fixture(scope="session")
def corpus():
    """Public files from other sites. They are not part of the project."""
    folder = os.environ.get("HETQ_TEST_CORPUS")
    if not folder:
        pytest.skip("HETQ_TEST_CORPUS is not set")
    return Path(folder).resolve()


def example_lab(site, **options):
    most = 2 if site == "discovery" else None
    return Lab(*from_site_file(EXAMPLES / f"{site}.toml", most), **options)
