"""What a user sees of the commands, on the example sites."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios

import pytest
from conftest import EXAMPLES, ROOT

VACC = f"--on={EXAMPLES}/vacc.toml"
COMMANDS = """gpus nodes fit submit run shell jobs logs cancel update retry usage drain resume
    reserve rehearse slurm-path daemon why simulate discover snapshot site serve compose
    toolchain""".split()
COMMANDS += [f"site {name}" for name in ("import", "check", "slurm-conf", "docs")]


def on_terminal(hetq, columns, *argv):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    process = hetq.spawn(*argv, stdout=theirs, stderr=subprocess.DEVNULL)
    os.close(theirs)
    seen = b""
    try:
        while piece := os.read(ours, 4096):
            seen += piece
    except OSError:  # How a terminal says that its last writer has gone.
        pass
    os.close(ours)
    assert process.wait() == 0
    return seen.decode()


@pytest.mark.parametrize("need, cards", [("fp64", 116), ("vram>=80G", 160), ("GPU_ANY", 164)])
def test_vacc_card_counts(hetq, need, cards):
    assert sum(gpu["count"] for gpu in hetq.json("gpus", VACC, "-C", need)["gpus"]) == cards
    options = hetq.json("fit", VACC, "--gpus=1", "-C", need)["options"]
    assert sum(option["count"] for option in options) == cards


def test_discovery_is_whole(hetq):
    nodes = hetq.json("nodes", f"--on={EXAMPLES}/discovery.toml")["nodes"]
    compute = [node for node in nodes if not node["login"]]
    assert len(compute) == 500 and sum(node["cpus"] for node in compute) > 20000


def test_the_keys_that_scripts_rely_on(hetq):
    node = hetq.json("nodes", VACC, "a100node01")["nodes"][0]
    assert {"name", "state", "cpus", "memory_mib", "partitions", "features"} <= set(node)
    assert {"model": "A100 PCIe 40GB", "vram_gb": 40, "count": 2, "free": 2}.items() <= node[
        "gpus"
    ][0].items()
    answer = hetq.json("fit", VACC, "-C", "gpu=a100")
    (option,) = answer["options"]
    assert (answer["feasible"], answer["conflict"], answer["fixes"]) == (True, [], [])
    assert (option["nodes"], option["partitions"]) == (["a100node01", "a100node02"], ["nvgpu"])
    assert (option["account"], option["finish"]) == (None, None)
    assert set(option["start"]) == {"p10", "p50", "p90"}
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d", option["start"]["p50"])


def test_the_target_may_come_first_or_from_the_environment_or_the_script(hetq):
    expected = hetq("fit", VACC, "-G1").stdout
    assert hetq(VACC, "fit", "-G1").stdout == expected
    assert hetq("fit", "-G1", env={"HETQ_ON": VACC[5:]}).stdout == expected
    assert hetq("fit", hetq.write("job.sh", f"#!/bin/sh\n#HETQ {VACC} -G1\n")).stdout == expected


def test_several_targets(hetq):
    both = f"{VACC},{EXAMPLES}/hpcats.toml"
    options = hetq.json("fit", both, "-C", "gpu=a100")["options"]
    assert [option["nodes"][0] for option in options] == ["a100node01", "node005"]
    assert hetq.json("fit", both, "-C", "aarch64", "-parm")["feasible"]
    assert "takes one target" in hetq("submit", both, "--wrap=true", status=2).stderr


@pytest.mark.parametrize("columns", [60, 80, 120])
@pytest.mark.parametrize("command", ["gpus", "nodes", "fit -G1 -Cvram>=40G"])
def test_tables_fit_the_terminal(hetq, columns, command):
    argv = [*command.split(), f"--on={EXAMPLES}/cosma.toml"]
    shown = on_terminal(hetq, columns, *argv)
    assert "\x1b[" in shown and "MI300X" in shown
    assert max(map(len, re.sub(r"\x1b\[\d+m", "", shown).splitlines())) <= columns
    piped = hetq(*argv).stdout
    assert "\x1b" not in piped and "…" not in piped


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(hetq, command):
    text = hetq(*command.split(), "--help").stdout
    assert re.search(rf"Examples:\n.*hetq {command}", text)
    assert max(map(len, text.splitlines())) <= 80
    assert hetq("help", *command.split()).stdout == text
    assert command.split()[-1] in hetq("--help").stdout


@pytest.mark.parametrize(
    "argv, message",
    [
        (["fti"], "Did you mean 'fit'?"),
        (["gpus", "--jsno"], "Did you mean '--json'?"),
        (["gpus", "--on=slrum"], "Did you mean 'slurm'?"),
        (["fit", VACC, "--mem=80.5G"], "--mem: '80.5G' is not an amount of memory"),
        (["fit", VACC, "-t", "4h"], "-t: '4h' is not a length of time"),
        (["fit", VACC, "--gpus"], "--gpus needs a value"),
        (["fit", VACC, "--gpu=1"], "--gpu is ambiguous"),
        (["fit", VACC, "missing.sh"], "cannot read missing.sh"),
        (["submit", VACC, "--wrap=true"], "runs no jobs"),
        (["cancel", VACC, "1;reboot"], "is not a job id"),
        (["nodes", "--on=."], "the snapshot lacks this file"),
    ],
)
def test_bad_input(hetq, argv, message):
    done = hetq(*argv, status=2)
    assert message in done.stderr and done.stdout == ""


@pytest.mark.parametrize("need", ["vram>=80G", "fp64>=20"])
def test_an_unquoted_need_is_caught(hetq, need):
    done = subprocess.run(
        f"hetq fit {VACC} -C {need}",
        shell=True,
        env=hetq.env,
        cwd=hetq.folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and f"-C '{need}'" in done.stderr


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))])
def test_the_docs_show_real_output(hetq, page):
    for block in re.findall(r"```console\n(.*?)```", (ROOT / page).read_text(), re.S):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            done = subprocess.run(
                f"{command} 2>&1",
                shell=True,
                env=hetq.env,
                cwd=ROOT,
                capture_output=True,
                text=True,
            )
            assert done.stdout.strip() == shown.strip(), command
