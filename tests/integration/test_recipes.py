"""The commands of the docs, typed as they stand, with an installed hetq."""

import getpass
import os
import platform
import re
import subprocess

import pytest
from conftest import BUILD, ROOT, example_lab
from local_lab import drained, reaches, until
from slurm_lab import SYSTEM_PATH, wait_for

FINETUNE = "import os, sys\nsys.exit(int(sys.argv[2]) % 50 == 0 and not os.path.exists('mended'))\n"


def blocks(page, heading, kind="sh"):
    section = (ROOT / "docs" / page).read_text().partition(f"\n## {heading}")[2]
    return re.findall(rf"```{kind}\n(.*?)```", section.partition("\n## ")[0], re.S)


def typed(hetq, text, **options):
    return hetq("-ec", text, program="bash", **options).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    if tarball := os.environ.get("HETQ_TEST_TARBALL"):
        subprocess.run(["tar", "-C", folder, "-xf", tarball], check=True)
        return folder / "hetq" / platform.machine()
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder], check=True)
    return folder


@pytest.fixture
def user(hetq, prefix):
    hetq.env["PATH"] = f"{prefix}/bin:/usr/bin:{SYSTEM_PATH}"
    return hetq


def test_vacc(user):
    serve, sweep, mend = blocks("recipes.md", "VACC")
    user.write("finetune.py", FINETUNE)
    with example_lab("vacc") as lab:
        user.env["SLURM_CONF"] = str(lab.conf)
        assert re.search(r"H200 SXM .* 2 x ", typed(user, serve))
        job = typed(user, sweep + 'echo "$job"').strip()
        wait_for(lambda: not lab.run("squeue", "-h").stdout, "the sweep", 240)
        user.write("mended", "")
        assert "196/200 done, 4 failed" in typed(user, mend, env={"job": job})
        tasks = lab.run("squeue", "-hr", "-o%K").stdout.split()
        assert sorted(map(int, tasks)) == [50, 100, 150, 200]


def test_cosma(user):
    (study,) = blocks("recipes.md", "COSMA")
    user.write("bench.sh", '#!/bin/sh\necho "$HETQ_GPU"\n')
    with example_lab("cosma", accounting=True, AccountingStorageEnforce="associations") as lab:
        lab.run("sacctmgr", "-i", "add", "account", "do015,do016,do018")
        lab.run("sacctmgr", "-i", "add", "user", getpass.getuser(), "account=do016,do018")
        slurm = {"SLURM_CONF": str(lab.conf)}
        shown = typed(user, study, env=slurm)
        wait_for(lambda: lab.run("sacct", "-Xn").stdout.count("COMPLETED") >= 5, "accounting")
        assert "H200" in typed(user, *blocks("forecasts.md", "`simulate"), env=slurm)
        typed(user, *blocks("users.md", "Targets"), env=slurm)
        assert len(user.json("nodes", "--on=.")["nodes"]) == len(lab.nodes)
    assert re.search("V100.*ssh gn001", shown) and "bench.sh by GPU" in shown
    ran = {path.read_text().split()[0] for path in user.folder.glob("slurm-*.out")}
    assert {"A100", "GH200", "MI100", "MI210", "MI300X"} <= ran
    rehearsed = user("rehearse", "examples/cosma.toml", "--", "bash", "-ec", study)
    assert "outside the queue: ssh gn004" in rehearsed.stdout + rehearsed.stderr
    assert "PATH and modules" not in rehearsed.stderr


def test_discovery(user):
    (shell,) = blocks("recipes.md", "Discovery")
    with example_lab("discovery") as lab:
        env = {"SLURM_CONF": str(lab.conf)}
        node = typed(user, shell, env=env, input="echo $SLURMD_NODENAME\n").strip()
        assert "a100-80gb" in lab.nodes[node].tags


def test_hpcats(user):
    shown = typed(user, *blocks("teaching.md", "A class"))
    assert re.search("MI300A.*hipcc --offload-arch=gfx942", shown)
    assert re.search("A100.*nvcc.*sm_80", shown) and re.search("GH200.*nvcc.*sm_90", shown)
    (reserve,) = blocks("teaching.md", "Reserving")
    user.write("students.txt", "".join(f"student{n}\n" for n in range(1, 41)))
    assert (
        "student40" in user("rehearse", "examples/hpcats.toml", "--", "sh", "-ec", reserve).stdout
    )
    user.write("students.txt", "nobody\ndaemon\n")  # Real Slurm takes only users who exist.
    with example_lab("hpcats") as lab:
        assert "node[001-005]" in typed(user, reserve, env={"SLURM_CONF": str(lab.conf)})


def test_a_shared_server(user):
    (policy,) = blocks("recipes.md", "A shared server", "toml")
    machine = '[[node]]\nnames="localhost"\ncpus=8\ngpus=[{model="L40S", count=8, stand_in=true}]\n'
    user.write("hetq-home/site.toml", policy + machine)
    user.env["HETQ_ON"] = "local"
    first, second = (user.submit(f"-G{count}", until("go")) for count in (3, 2))
    reaches(user, first, "RUNNING")
    assert user.json("why", second)["cause"] == "limit"
    user.write("go", "")
    drained(user)
    shown = typed(user, *blocks("recipes.md", "A shared server"))
    assert "ECC errors" in shown and re.search(rf"{getpass.getuser()} .*L40S", shown)
    typed(user, *blocks("shared-machine.md", "Taking hardware out"))
    assert user.json("reserve")["reservations"][0]["gpus"] == 4


def test_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                path,
                anchor,
            )
