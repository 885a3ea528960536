"""Completion in real shells, and the man pages."""

import os
import pty
import select
import subprocess

import pytest
from conftest import BUILD, EXAMPLES, ROOT

SCRIPTS = ROOT / "packaging/completion"
SHELLS = {
    "bash": (["bash", "--norc", "-i"], f". {SCRIPTS}/hetq"),
    "zsh": (["zsh", "-f", "-i"], f"fpath=({SCRIPTS} $fpath); autoload compinit; compinit -u -D"),
}
TYPED = [
    ("hetq too\t", ["toolchain"]),
    ("hetq site slu\t", ["site", "slurm-conf"]),
    ("hetq fit --constr\tnvl\t", ["fit", "--constraint=nvlink"]),
    ("hetq fit -p mi300x\t-A do018\t", ["fit", "-p", "mi300x", "-A", "do018"]),
    ("hetq submit --partition=grace\t", ["submit", "--partition=gracehopper"]),
    ("hetq fit -C 'fp64&gpu=mi21\t", ["fit", "-C", "fp64&gpu=mi210"]),
    ("hetq fit -C vra\t19\t", ["fit", "-C", "vram>=192G"]),
    ("hetq fit --for gro\t", ["fit", "--for", "gromacs"]),
    ("hetq submit -G1 my-j\t", ["submit", "-G1", "my-job.sh"]),
]


def read_until(terminal, mark):
    seen = b""
    while mark not in seen:
        assert select.select([terminal], [], [], 30)[0], seen
        seen += os.read(terminal, 4096)


@pytest.mark.parametrize("shell", SHELLS)
def test_tab(hetq, shell):
    command, setup = SHELLS[shell]
    hetq.write("my-job.sh", "")
    # It notes what the shell would run, and leaves completion to hetq.
    spy = f'[ "$1" = complete ] && exec {BUILD}/hetq "$@"; printf "%s\\n" "$@" >words'
    hetq.write("bin/hetq", f"#!/bin/sh\n{spy}\n")
    env = hetq.env | {"TERM": "xterm", "HETQ_ON": f"{EXAMPLES}/cosma.toml"}
    env["PATH"] = f"{hetq.folder}/bin:{env['PATH']}"
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(["setsid", "-c", *command], env=env, cwd=hetq.folder, **streams) as child:
        try:
            os.write(ours, f"{setup}; PS1=READY$((1)); PROMPT=$PS1\n".encode())
            read_until(ours, b"READY1")
            for keys, words in TYPED:
                os.write(ours, keys.encode() + b"\n")
                read_until(ours, b"READY1")
                assert (hetq.folder / "words").read_text().splitlines() == words, keys
        finally:
            child.kill()
            os.close(ours)
            os.close(theirs)


def test_tags_are_offered_but_never_as_code(hetq):
    hetq.write("slurm.conf", "NodeName=n1 Features=big,big`id`\nPartitionName=all Nodes=n1\n")
    assert hetq("complete", "zsh", "hetq fit --on slurm.conf -C big").stdout == "big\n"


def test_each_command_has_a_man_page_with_its_options(hetq):
    pages = sorted((BUILD / "man1").glob("hetq*.1"))
    assert {"hetq", "hetq-fit", "hetq-serve", "hetq-site-check"} <= {page.stem for page in pages}
    for page in pages:
        done = hetq("--warnings", "-l", page, program="man", env={"MANWIDTH": "200"})
        assert done.stderr == ""
        command = page.stem.replace("-", " ", 2 if "site" in page.stem else 1).split()[1:]
        words = set(hetq(*command, "--help").stdout.split()) - {"Usage:", "Examples:"}
        assert words <= set(done.stdout.split()), page.name
