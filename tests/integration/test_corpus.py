"""Public files from real sites and drivers. These tests are skipped without them."""

import json
import re
import subprocess
import tomllib

import pytest
from conftest import BUILD, EXAMPLES
from slurm_lab import Lab, Node

INCLUDES = "Include hetq-nodes.conf\nInclude hetq-partitions.conf\n"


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
    "capture, cpus, model, count, link",
    [
        ("kfd/topo-mi210-xgmi-pcie.tar.gz", None, "MI210", 8, "xgmi"),
        ("kfd/topo-mi300-cpx.tar.gz", None, "MI300X partition", 63, "xgmi"),
        ("kfd/topology-parsing-mi308.tar.gz", None, "MI308X partition", 32, "xgmi"),
        ("hwloc/corona.xml", 96, "MI50 32GB", 8, "pcie"),
        ("hwloc/eas-tioga.xml", 128, "MI250X", 8, "xgmi"),
        ("hwloc/nvidiaDGX2.xml", 4, "V100 SXM 32GB", 16, "nvswitch"),
        ("hwloc/tuo.SPX.xml", 192, "MI300A", 4, "xgmi"),
        ("hwloc/tuo.TPX.xml", 192, "MI300A partition", 12, "xgmi"),
        ("hwloc/tuo.CPX.xml", 192, "MI300A partition", 24, "xgmi"),
        ("nvidia-topo/litgpt-2.txt", None, "GPU", 4, "pcie"),
        ("nvidia-topo/litgpt-3.txt", None, "GPU", 8, "nvswitch"),
        ("nvidia-topo/mleng-1.txt", None, "GPU", 2, "nvlink"),
        ("xpu-smi/discovery-max1100-1.json", None, "Max 1100", 2, "pcie"),
    ],
)
def test_hardware_captures(hetq, corpus, capture, cpus, model, count, link):
    (node,) = hetq.json("discover", corpus / "corpus/hardware" / capture)["nodes"]
    assert node["cpus"] == cpus
    assert [(gpu["model"], gpu["count"], gpu["link"]) for gpu in node["gpus"]] == [
        (model, count, link)
    ]


def test_every_capture_becomes_a_site_file_that_agrees_with_it(hetq, corpus):
    captures = sorted(corpus.glob("corpus/hardware/*/*"))
    assert len(captures) > 20
    for number, capture in enumerate(captures):
        hetq("discover", capture, "-o", f"{number}.toml")
        assert hetq("site", "check", f"{number}.toml", "--hardware", capture).stdout == ""


def test_every_configuration_and_node_listing_is_imported_without_drift(hetq, corpus):
    sources = [*corpus.glob("corpus/slurm-conf/*/*.conf"), *corpus.glob("recorded/idle-*")]
    sources += [path for path in corpus.glob("corpus/slurm-output/*/*") if "node" in path.name]
    imported = 0
    for number, source in enumerate(sources):
        site = f"{number}.toml"
        done = hetq("site", "import", source, "-o", site, status=None)
        if done.returncode != 0:  # Parts of a configuration, and one whose parts are not public.
            assert re.search("no nodes|no NodeName|no devices|cannot read", done.stderr), source
            continue
        imported += 1
        if "cpus =" not in (hetq.folder / site).read_text():
            continue  # A gres.conf.
        hetq("site", "slurm-conf", site, "-o", f"{number}")
        hetq("site", "docs", site)
        for slurm in (source, hetq.write(f"{number}/slurm.conf", INCLUDES)):
            answer = json.loads(
                hetq("site", "check", "--json", site, "--on", slurm, status=None).stdout
            )
            drift = [each for each in answer["findings"] if site not in each["sources"][1]["place"]]
            assert not drift, source
    assert imported > 40


def test_every_listing_of_partitions_jobs_and_reservations_is_read(hetq, corpus):
    hetq.write("saved/scontrol-show-node.txt", "NodeName=n1 CPUTot=1\n")
    hetq.write("saved/now.txt", "2000-01-01T00:00:00")
    for path in corpus.glob("corpus/slurm-output/*/*"):
        text = path.read_text(errors="replace")
        if ids := re.findall(r"^\s*JobId=(\d+)", text, re.M):
            hetq.write("saved/scontrol-show-job.txt", text)
            assert len(hetq.json("jobs", "--on=saved", *ids)["jobs"]) == len(ids), path
        if names := re.findall(r"^PartitionName=(\S+)", text, re.M):
            hetq.write("saved/scontrol-show-partition.txt", text)
            site = tomllib.loads(hetq("site", "import", "saved").stdout)
            assert [each["name"] for each in site["partition"]] == names, path
        if names := re.findall(r"^ReservationName=(\S+)", text, re.M):
            hetq.write("saved/scontrol-show-reservation.txt", text)
            shown = hetq.json("reserve", "--on=saved")["reservations"]
            assert [each["name"] for each in shown] == names, path


@pytest.mark.parametrize(
    "name, said",
    [
        ("uio-fox-2024/sacct-output.txt", '"jobs":13,'),
        ("uio-fox-2025/sacct_output.txt", '"jobs":8,'),
        ("meta-gcm/sample-sacct-multiple-multiline.txt", "6 rows cannot be read"),
        ("ariel-2026/sacct.txt", "no column of submission times"),
        ("mila-20.11-21.08/sacct_1", "this is JSON"),
    ],
)
def test_accounting_is_replayed_or_what_it_lacks_is_named(hetq, corpus, name, said):
    trace = corpus / "corpus/slurm-output" / name
    done = hetq("simulate", "--json", trace, f"--on={EXAMPLES}/discovery.toml", status=None)
    assert said in done.stdout + done.stderr
