"""Input past each limit of docs/users.md is refused within 1 GiB and 3 s of CPU time."""

import re
import resource
import shutil
import subprocess

import pytest
from conftest import BUILD, EXAMPLES, example_lab
from slurm_lab import SYSTEM_PATH

VACC = f"--on={EXAMPLES}/vacc.toml"
NODE = 'version = 1\n[[node]]\ncpus = 1\nmemory = "1G"\n'
KEYS = " ".join(f"K{n}=v" for n in range(990))


def confine():
    if BUILD.name != "sanitizers":  # ASan reserves terabytes.
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (3, 3))


def refusal(hetq, *argv, **options):
    done = hetq(*argv, status=2, preexec_fn=confine, **options)
    assert done.stdout == "" and len(done.stderr) < 2000
    return done.stderr


@pytest.mark.parametrize(
    "argv, message",
    [
        (["fit", VACC, "-C", "rt|" * 30000 + "rt"], "the limit is 1024"),
        (["fit", VACC, "-C", "(" * 500 + "rt" + ")" * 500], "nothing to nest"),
        (["fit", VACC, "-C", "[" + "rt|" * 99 + "rt]"], "64"),
        (["fit", VACC, "-x", "n[1-99999999]"], "more than 200000 nodes"),
        (["fit", VACC, "-x", "n[1-999]" * 9], "more than 200000 nodes"),
        (["fit", VACC, "-x", "n" * 100000 + "[1-199999]"], "longer than"),
        (["fit", VACC, "--array=0-3999999"], "200000"),
        (["fit", VACC, "--array=" + "0-199999," * 10000 + "200000"], "200000"),
        (["submit", "--on=local", "--array=0-999999999", "--wrap=true"], "4000000"),
        (["simulate", VACC, "--add=h100:999999999", "one.swf"], "100000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_options(hetq, argv, message):
    hetq.write("one.swf", "1 0 5 100 4 -1 -1 4 200 -1 1 3 1 -1 1 1 -1 -1\n")
    assert message in refusal(hetq, *argv)


ENDLESS = [
    ["fit", VACC, "{}"],
    ["submit", "--on=local", "{}"],
    ["fit", "--on={}"],
    ["fit", VACC, "--nodefile={}"],
    ["fit", VACC, "--model={}"],
    ["fit", VACC, "-G1", "--speeds={}"],
    ["simulate", VACC, "{}"],
    ["rehearse", "{}", "--", "true"],
    ["discover", "{}"],
    ["site", "import", "{}"],
    ["site", "check", "{}"],
    ["site", "docs", "{}", "-o", "pages"],
]


@pytest.mark.parametrize("argv", ENDLESS, ids=lambda argv: " ".join(argv).replace(VACC, ""))
def test_endless_files(hetq, argv):
    assert "/dev/zero" in refusal(hetq, *(word.format("/dev/zero") for word in argv))
    with subprocess.Popen(["yes", "# more"], stdout=subprocess.PIPE) as source:
        words = [word.format("/dev/stdin") for word in argv]
        assert re.search("/dev/stdin|standard input", refusal(hetq, *words, stdin=source.stdout))


FILES = {
    "deep keys": ("site.toml", "version = 1\n" + "a." * 300000 + "b = 1", "more than 64"),
    "deep lists": ("site.toml", "version = 1\na = " + "[" * 300000, "site.toml:2"),
    "nodes": ("site.toml", NODE + 'names = "a[1-150000],b[1-150000]"', "200000"),
    "GPUs": ("site.toml", NODE + 'names = "a"\ngpus = [{model="t4", count=999999999}]', "1024"),
    "keys": ("slurm.conf", "".join(f"K{n}=v\n" for n in range(9999)), "1000 different keys"),
    "node lines": (
        "slurm.conf",
        "".join(f"NodeName=r{n}n[1-99999]\n" for n in range(999)),
        "200000",
    ),
    "partitions": (
        "slurm.conf",
        "NodeName=n[1-99999]\n"
        + "".join(f"PartitionName=p{n} Nodes=n[1-99999]\n" for n in range(9999)),
        "2000000 names",
    ),
    "accounts": (
        "slurm.conf",
        "NodeName=n\nPartitionName=p AllowAccounts=" + "a," * 999999,
        "slurm.conf:2: a list",
    ),
    "a loop": ("slurm.conf", "Include slurm.conf\n" * 9, "nclude"),
    "an endless include": ("slurm.conf", "Include /dev/zero\n", "larger than the limit"),
    "components": ("job.sh", "#!/bin/sh\n" + "#SBATCH hetjob\n" * 9999, "job.sh:129: a job can"),
    "a deep model": ("config.json", "[" * 1000000 + "]" * 1000000, "64"),
    "directives": ("job.sh", "#!/bin/sh\n#SBATCH -" + "v" * 4000000, "256 KiB"),
    "exclusions": ("job.sh", "#!/bin/sh\n" + "#SBATCH -x n[1-199999]\n" * 9999, "2000000 names"),
    "settings": ("slurm.conf", f"NodeName=n[1-199999] {KEYS}\n", "2000000 names"),
    "defaults": ("slurm.conf", f"NodeName=DEFAULT {KEYS}\n" + "NodeName=n\n" * 99999, "5000000"),
    "entries": ("site.toml", "version = 1\n" + "[[account]]\n" * 99999, "10000 entries"),
    "lines": ("trace", "JobID|Submit\n" + "x\n" * 6000000, "5000000 lines"),
    "a long line": ("trace", "|" * 9000000, "trace:1: the line is longer"),
    "columns": ("speeds.csv", "name" + ",a100" * 99999 + "\n", "1000"),
}


@pytest.mark.parametrize("case", FILES)
def test_files(hetq, case):
    name, text, message = FILES[case]
    hetq.write(name, text)
    command = {
        "job.sh": ["fit", VACC],
        "config.json": ["fit", VACC, "--model"],
        "speeds.csv": ["fit", VACC, "-G1", "--speeds"],
        "trace": ["simulate", VACC],
    }
    assert message in refusal(hetq, *command.get(name, ["fit", "--on"]), name)


def test_includes_count_together(hetq):
    hetq.write("big.conf", "#" * 15_000_000)
    hetq.write("slurm.conf", "Include big.conf\n" * 999)
    assert "together" in refusal(hetq, "nodes", "--on=slurm.conf")


def test_many_accounts_below_the_limit(hetq):
    accounts = ",".join(f"a{n}" for n in range(9990))
    lines = [f"PartitionName=p{n} Nodes=n AllowAccounts={accounts}\n" for n in range(40)]
    hetq.write("slurm.conf", "NodeName=n CPUs=4 RealMemory=1000 Gres=gpu:t4:1\n" + "".join(lines))

    def said(*argv, status=0):
        done = hetq(*argv, status=status, preexec_fn=confine)
        return done.stdout + done.stderr

    assert "a4,9985 more" in said("gpus", "--on=slurm.conf")
    assert "a4 or 9985 more" in said("fit", "-G1", "-Ab", "--on=slurm.conf", status=1)
    assert said("site", "import", "slurm.conf").count("[[account]]") == 9990


@pytest.mark.parametrize("redirect", ["", ">&2"])
def test_an_endless_answer_is_cut_off(hetq, redirect):
    hetq.write("bin/scontrol", f'#!/bin/sh\ncase "$*" in *node) exec yes {redirect};; esac\n')
    env = {
        "PATH": f"{hetq.folder}/bin:{hetq.env['PATH']}",
        "SLURM_CONF": hetq.write("slurm.conf", ""),
    }
    done = hetq("nodes", "--on=slurm", env=env, status=3, preexec_fn=confine)
    assert "scontrol failed: it wrote more than 256 MiB" in done.stderr


class TestLostReplies:
    @pytest.fixture(scope="class")
    def lab(self):
        with example_lab("hpcats") as running:
            yield running

    @pytest.mark.parametrize(
        "ending",
        [
            "echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1",
            "kill -KILL $$",
        ],
    )
    def test_the_job_is_sent_once(self, on_lab, lab, ending):
        real = shutil.which("sbatch", path=SYSTEM_PATH)
        on_lab.write("bin/sbatch", f'#!/bin/sh\n{real} "$@" >/dev/null\n{ending}\n')
        path = {"PATH": f"{on_lab.folder}/bin:{on_lab.env['PATH']}"}
        done = on_lab("submit", "--hold", "-Cgpu=a100", "--wrap=true", env=path, status=3)
        assert "hetq jobs" in done.stderr
        assert len(lab.run("squeue", "-h").stdout.splitlines()) == 1
