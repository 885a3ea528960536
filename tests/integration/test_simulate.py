"""simulate, and forecasts from snapshots."""

import csv
import html.parser
import statistics
from datetime import datetime

import pytest
from test_cli import on_terminal

CONF = """NodeName=v CPUs=8 RealMemory=64000 Gres=gpu:v100:1 Weight=1
NodeName=k CPUs=8 RealMemory=64000 Gres=gpu:k80:1 Weight=2
PartitionName=p Nodes=ALL Default=YES
"""
HEADER = "JobID|JobName|Submit|Elapsed|Timelimit|ReqTRES\n"
JOB = "{}|train|2027-01-01T00:00:00|00:01:40|10:00|gres/gpu={}\n"


@pytest.fixture
def small(hetq):
    hetq.env["HETQ_ON"] = str(hetq.write("slurm.conf", CONF))
    hetq.write("speeds.csv", "name,v100,k80,h200\ntrain,1,0.1,4\n")
    hetq.write("trace.txt", HEADER + JOB.format(1, 1) + JOB.format(2, 1))
    return hetq


def test_scenarios_side_by_side(small):
    flags = ["--speeds=speeds.csv", "--choose=as-asked,soonest", "--add=h200:2"]
    answer = small.json("simulate", "trace.txt", *flags)
    assert (answer["jobs"], answer["mean_wait_s"], answer["mean_lost_s"]) == (2, 0, 450)
    assert [each["mean_turnaround_s"] for each in answer["scenarios"]] == [550, 150, 25, 25]
    assert [gpu["count"] for gpu in answer["scenarios"][2]["gpus"]] == [1, 1, 2]
    assert "mean" in on_terminal(small, 100, "simulate", "trace.txt").lower()


def test_what_cannot_be_read_or_run_is_named(small):
    small.write("odd.txt", HEADER + JOB.format(1, 1) + "2|x|yesterday|1:00||\n" + JOB.format(3, 9))
    done = small("simulate", "odd.txt")
    assert "1 row cannot be read, at line 3" in done.stderr and "'yesterday'" in done.stderr
    assert "1 job can never run on slurm.conf: 3." in done.stderr
    answer = small.json("simulate", "odd.txt")
    assert (answer["jobs"], answer["unreadable_lines"], answer["never_run"]) == (1, [3], ["3"])


@pytest.mark.parametrize(
    "argv, words",
    [
        (["slurm.conf"], "no header line with a column Submit"),
        (["trace.txt", "--backtest"], "when each job really started"),
        (["trace.txt", "--add=h2000:8"], "not a GPU"),
        (["trace.txt", "--add=h200"], "like h200:8"),
        (["trace.txt", "--choose=best"], "as-asked, soonest or fastest"),
        (["trace.txt", "--html=trace.txt"], "other than the trace"),
        (["trace.txt", "--speeds=slurm.conf"], "name,v100"),
        (["/dev/zero"], "larger than the limit"),
    ],
)
def test_bad_input(small, argv, words):
    assert words in small("simulate", *argv, status=2).stderr


def test_the_report_stands_alone_and_keeps_text_as_text(small):
    name = small.write("<script>.conf", CONF)
    small("simulate", "trace.txt", f"--on={name},slurm.conf", "--html=report.html")
    tags = []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed((small.folder / "report.html").read_text())
    assert [tag for tag, _ in tags].count("polyline") == 6
    assert not [tag for tag, given in tags if tag == "script" or {"src", "href"} & set(given)]


def test_why_a_job_of_a_snapshot_ran_out_of_time(hetq):
    hetq.write("s/scontrol-show-node.txt", "NodeName=n CPUTot=4 RealMemory=1000 Partitions=p\n")
    hetq.write("s/scontrol-show-partition.txt", "PartitionName=p Nodes=n MaxTime=03:00:00\n")
    row = "5|p|1700000000|1700000000|1700007200|TIMEOUT|02:00:00\n"
    hetq.write("s/sacct.txt", "JobID|Partition|Submit|Start|End|State|Timelimit\n" + row)
    answer = hetq.json("why", "5", "--on=s")
    assert (answer["cause"], answer["suggestions"][0]["args"]) == ("timeout", ["--time=03:00:00"])
    hetq("why", "6", "--on=s", status=1)


def test_forecasts_on_a_recorded_run_beat_a_constant_guess(hetq, corpus):
    run = corpus / "recorded/busy-vacc"
    rows = csv.DictReader((run / "sacct.txt").read_text().splitlines(), delimiter="|")
    real = {row["JobIDRaw"]: datetime.fromisoformat(row["Start"] + "Z") for row in rows}
    jobs = hetq.json("jobs", f"--on={run}/at-0840")["jobs"]
    assert jobs == hetq.json("jobs", f"--on={run}/at-0840")["jobs"]
    pairs = [
        (datetime.fromisoformat(job["start"]["p50"]).timestamp(), real[job["id"]].timestamp())
        for job in jobs
        if job["state"] == "PENDING"
    ]
    constant = statistics.median(start for _, start in pairs)
    assert 2 * sum(abs(a - b) for a, b in pairs) < sum(abs(constant - b) for _, b in pairs)
    answer = hetq.json("simulate", run / "sacct.txt", f"--on={run}/at-0240", "--backtest")
    assert answer["mean_wait_s"] == pytest.approx(answer["recorded_mean_wait_s"], rel=0.15)
    assert 2 * answer["backtest"]["mean_error_s"] < answer["backtest"]["constant_error_s"]


@pytest.mark.parametrize("name, jobs", [("hpc2n", 3000), ("wagap-2013", 17000)])
def test_public_workloads(hetq, corpus, name, jobs):
    conf = "NodeName=n[1-400] CPUs=16 RealMemory=64000\nPartitionName=p Nodes=ALL Default=YES\n"
    trace = corpus / f"corpus/traces/swf/{name}.swf"
    answer = hetq.json("simulate", trace, f"--on={hetq.write('slurm.conf', conf)}")
    assert answer["jobs"] > jobs and not answer["unreadable_lines"] + answer["never_run"]
