"""Public files from real sites and drivers. These tests are skipped without them."""

import json
import re
import subprocess
import tarfile

import pytest
from conftest import BUILD, EXAMPLES
from slurm_lab import Lab, Node


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_fit_agrees_with_every_recorded_verdict_and_every_fix_is_feasible(hetq, corpus):
    verdicts = lines_of(corpus / "recorded/verdicts.jsonl")
    assert len(verdicts) == 340
    for verdict in verdicts:
        target = f"--on={corpus}/recorded/idle-{verdict['site']}"
        done = hetq("fit", "--json", target, *verdict["args"], status=0 if verdict["runs"] else 1)
        answer = json.loads(done.stdout)
        if not verdict["runs"]:
            assert answer["conflict"] and answer["fixes"], verdict
            for fix in answer["fixes"]:
                hetq("fit", target, *fix["args"])


def minutes(text):
    days, _, clock = text.rpartition("-")
    hours, mins, _ = map(int, clock.split(":"))
    return (int(days or 0) * 24 + hours) * 60 + mins


def mib(text):
    text = text.rstrip("?")  # Slurm prints zero as "0?".
    return int(text.rstrip("MGT")) * 1024 ** "MGT".find(text[-1] if text[-1] in "MGT" else "M")


def options_slurm_read(log):
    """The options of each component, from the tables that `sbatch -v` prints."""
    tables = re.findall(r"defined options\n(.*?)end of defined options", log, re.S)
    return [dict(re.findall(r"sbatch: ([a-z-]+) +: (.*)", table)) for table in tables]


VERBATIM = (
    "account constraint cpus-per-gpu cpus-per-task gpus gpus-per-node gpus-per-task job-name"
    " ntasks-per-node partition qos reservation array mail-user"
).split()


def test_every_header_is_read_as_sbatch_reads_it_or_refused_as_it_is(hetq, corpus):
    headers = lines_of(corpus / "corpus/sbatch-headers.jsonl")
    assert len(headers) == 245
    refused = 0
    resources = "gpu,shard,gpumem,VRAM,min-cuda-cc"  # sbatch refuses any that a site lacks.
    with Lab([Node("n1")], ["PartitionName=p Nodes=ALL Default=YES"], GresTypes=resources) as lab:
        for entry in headers:
            script = hetq.write("job.sh", entry["header"] + "true\n")
            real = lab.run("sbatch", "-v", "--test-only", script, check=False, cwd=hetq.folder)
            ours = subprocess.run(
                [BUILD / "hetq_probe", "script", script], capture_output=True, text=True
            )
            # The controller's verdict is about this lab's nodes, and not about the header.
            reached_controller = real.returncode == 0 or "allocation failure" in real.stderr
            context = f"{entry['source']}\n{entry['header']}{real.stderr[-400:]}{ours.stderr}"
            assert (ours.returncode == 0) == reached_controller, context
            refused += not reached_controller
            for index, slurm in enumerate(options_slurm_read(real.stderr) * reached_controller):
                rows = [line.split("\t") for line in ours.stdout.splitlines()]
                read = {name: value for at, name, value in rows if at == str(index)}
                written = {name for name in read if not name.startswith("--")}
                assert written - {"tasks-per-node"} <= set(slurm), context
                assert set(slurm) - written <= {"verbose", "test-only", "ntasks-per-node"}, context
                for name in written.intersection(VERBATIM):
                    assert read[name] == slurm[name], context
                if "time" in written:
                    assert minutes(read["--time"]) == minutes(slurm["time"]), context
                for name in written.intersection(["mem", "mem-per-cpu", "mem-per-gpu"]):
                    assert mib(read[f"--{name}"]) == mib(slurm[name]), context
    print(f"{refused} of {len(headers)} headers are refused by both")
    assert 0 < refused < 60


@pytest.mark.parametrize("site", ["vacc", "discovery", "cosma", "hpcats"])
def test_example_sites_hold_the_recorded_nodes(hetq, corpus, site):
    def nodes(target):
        return {
            node["name"]: (
                node["cpus"],
                node["memory_mib"],
                set(node["partitions"]),
                node["arch"],
                [(gpu["type"], gpu["count"]) for gpu in node["gpus"]],
            )
            for node in hetq.json("nodes", "--on", target)["nodes"]
        }

    recorded = nodes(corpus / f"recorded/idle-{site}")
    assert recorded and recorded.items() <= nodes(EXAMPLES / f"{site}.toml").items()


def test_free_gpus_in_a_busy_snapshot_are_those_that_no_running_job_holds(hetq, corpus):
    for snapshot in sorted(corpus.glob("recorded/busy-vacc/at-*")):
        gpus = hetq.json("gpus", "--on", snapshot)["gpus"]
        jobs = hetq.json("jobs", "--on", snapshot)["jobs"]
        held = sum(job["gpus"] for job in jobs if job["state"] == "RUNNING")
        assert held > 0 and sum(gpu["count"] - gpu["free"] for gpu in gpus) == held


def test_every_slurm_conf_and_node_listing_is_read(hetq, corpus):
    confs = [*corpus.glob("corpus/slurm-conf/*/*slurm.conf"), *corpus.glob("traces/*.conf")]
    assert len(confs) > 10
    for conf in confs:
        done = hetq("nodes", "--json", "--on", conf, status=None)
        if done.returncode != 0:  # Some include files that were not published, or have no nodes.
            assert re.search("cannot read|defines no nodes", done.stderr), done.stderr
    listings = [path for path in corpus.glob("corpus/slurm-output/*/*") if "node" in path.name]
    for listing in listings:
        text = listing.read_text()
        names = re.findall(r"^\s*NodeName=(\S+)", text, re.M)
        if names:
            snapshot = hetq.write("snapshot/scontrol-show-node.txt", text).parent
            assert [node["name"] for node in hetq.json("nodes", "--on", snapshot)["nodes"]] == names


@pytest.mark.parametrize(
    "capture, models",
    [
        ("geforce-rtx-4080-super", {"RTX 4080 SUPER": 1}),
        ("h100-80gb-hbm3", {"H100 SXM": 1}),
        ("h200", {"H200 SXM": 1}),
        ("l40s", {"L40S": 1}),
        (
            "h200-mig",
            {"H200 1c.3g.71gb": 1, "H200 2c.3g.71gb": 1, "H200 2g.35gb": 1, "H200 1g.18gb": 2},
        ),
    ],
)
def test_nvidia_captures(hetq, corpus, capture, models):
    folder = next(corpus.glob(f"corpus/hardware/nvidia-smi-text/{capture}__*"))
    replay = f'#!/bin/sh\n[ "$1" = -L ] && exec cat {folder}/L.txt\ncat {folder}/query-gpu.csv\n'
    hetq.env["PATH"] = f"{hetq.write('bin/nvidia-smi', replay).parent}:{hetq.env['PATH']}"
    found = hetq.json("gpus", "--on=local")["gpus"]
    assert {gpu["model"]: gpu["count"] for gpu in found} == models


@pytest.mark.parametrize(
    "capture, model, count, linked",
    [
        ("topo-mi210-xgmi-pcie", "MI210", 8, 8),
        ("topo-mi300-cpx", "MI300X partition", 63, 63),
        ("topology-parsing-mi308", "MI308X partition", 32, 32),
    ],
)
def test_amd_captures(tmp_path, corpus, capture, model, count, linked):
    with tarfile.open(corpus / f"corpus/hardware/kfd/{capture}.tar.gz") as archive:
        archive.extractall(tmp_path)
    topology = next(tmp_path.rglob("nodes")).parent
    listed = subprocess.check_output([BUILD / "hetq_probe", "kfd", topology], text=True)
    rows = [line.split("\t") for line in listed.splitlines()]
    assert [row[:2] for row in rows] == [[str(index), model] for index in range(count)]
    assert sum(row[2] != "0" for row in rows) == linked


@pytest.mark.parametrize(
    "capture, last_gpu",
    [
        ("litgpt-1", "2\t8-15"),
        ("litgpt-3", "0,1,2,3,4,5,6\t64-127,192-254"),
        ("mleng-1", "0\t0-23"),
        ("mleng-3", "0,1,2,3,4,5,6\t24-47"),
    ],
)
def test_nvidia_topologies(corpus, capture, last_gpu):
    matrix = corpus / f"corpus/hardware/nvidia-topo/{capture}.txt"
    listed = subprocess.check_output([BUILD / "hetq_probe", "topo", matrix], text=True)
    assert listed.splitlines()[-1] == last_gpu
