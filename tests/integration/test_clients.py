"""Workflow tools, unmodified, on a rehearsal."""

from pathlib import Path

import pytest
from conftest import EXAMPLES, ROOT

WORKFLOWS = Path(__file__).parent / "clients"
CONDA = ROOT / "build/clients/bin"


@pytest.mark.skipif(not CONDA.exists(), reason="scripts/install-clients needs micromamba")
@pytest.mark.parametrize("client", ["submitit", "dask", "parsl"])
def test_python_clients(hetq, client):
    hetq.env["PATH"] = f"{CONDA}:{hetq.env['PATH']}"
    done = hetq("rehearse", EXAMPLES / "vacc.toml", "python", WORKFLOWS / f"with_{client}.py")
    assert done.stdout.endswith("done\n")


def test_snakemake(hetq):
    site = ["slurm_account=do018", "slurm_partition=mi300x"]
    argv = ["--slurm", "-j2", "-s", WORKFLOWS / "Snakefile", "--default-resources", *site]
    hetq.env["USER"] = "student"
    hetq("rehearse", EXAMPLES / "cosma.toml", "--", "/usr/bin/snakemake", *argv)
    assert (hetq.folder / "both.txt").read_text() == "1 mi300x do018 1\n2 mi300x do018 1\n"
