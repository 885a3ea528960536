"""Composable pools: on real Slurm with a mock fabric, in a rehearsal, and in a replay."""

import json
import os
import signal
import subprocess

import pytest
from conftest import BUILD, EXAMPLES, ROOT
from pool_lab import HOSTS, PoolLab
from redfish_mock import BLOCKS, RedfishMock
from slurm_lab import wait_for

AT_REST = dict.fromkeys(HOSTS, 1)
COSMA = EXAMPLES / "cosma.toml"
APPLY = ("compose", "--apply", "--interval=1")


@pytest.fixture(scope="module")
def lab():
    with PoolLab(BUILD / "hetq") as lab:
        yield lab


@pytest.fixture
def composer(on_lab, lab):
    on_lab.env["PATH"] = f"{lab.folder}/bin:{on_lab.env['PATH']}"
    lab.step = lambda name, act: act()
    lab.write_site()
    on_lab(*APPLY, "default")
    check_settled(lab, AT_REST)
    yield on_lab
    assert lab.harm == []


def check_settled(lab, layout=None):
    """Slurm has each host in service, with what the fabric gives it, and no GPU is lost."""
    real = lab.fabric.layout()
    assert sum(real.values()) == 8 and real == (layout or real)
    # Slurm marks a node that was resumed until it has answered a ping.
    wait_for(lambda: "*" not in str(lab.shown()), "the hosts to answer")
    assert lab.shown() == {host: (count, "idle", "none") for host, count in real.items()}
    assert set(lab.slurmds) == set(HOSTS)


def test_four_gpus_move_to_a_job_and_return(composer, lab):
    assert composer("site", "check", lab.folder / "site.toml").stdout == ""
    refused = lab.run("sbatch", "-N1", "--gpus=9", "--wrap=true", check=False)
    assert "pool cerio has 8 GPUs" in refused.stderr
    wrap = "--wrap=echo $CUDA_VISIBLE_DEVICES"
    job = lab.run(
        "sbatch", "--parsable", "-N1", "--gpus=4", wrap, cwd=composer.folder
    ).stdout.strip()
    needy = composer.submit("--gpus=2", "-C", "gpu=a30", "--wrap=true")
    assert composer.json("why", job)["cause"] == "pool"
    assert composer.job(job)["start"] is not None
    (pool,) = composer.json("compose")["pools"]
    assert (pool["moves"], pool["jobs"]) == (4, [job, needy])
    assert composer.json("gpus")["gpus"][0]["count"] == 8
    assert lab.job(job)["JobState"] == "PENDING"
    lab.write_site(return_after="0:02")
    lab.fabric.stale_etags = 2
    with composer.spawn("compose", "--watch", "--interval=1", stderr=subprocess.PIPE) as watcher:
        try:
            wait_for(
                lambda: {lab.job(j)["JobState"] for j in (job, needy)} == {"COMPLETED"}, "jobs"
            )
            wait_for(lambda: lab.fabric.layout() == AT_REST, "the layout to return")
        finally:
            watcher.terminate()
        assert "back to rest" in watcher.communicate()[1]
    assert composer("logs", job).stdout == "0,1,2,3\n"
    check_settled(lab, AT_REST)


def test_running_jobs_and_an_operators_drain_are_left_alone(composer, lab):
    lab.run("scontrol", "update", "NodeName=gc001", "State=DRAIN", "Reason=fan")
    busy = composer.submit("-w", "gc002", "-G1", "--wrap=sleep 600")
    lab.started(busy)
    pinned = composer.submit("-w", "gc008", "--hold", "--wrap=true")
    large = composer.submit("-N1", "-G7", "--wrap=true")
    with composer.spawn(*APPLY, stdout=subprocess.DEVNULL) as first:
        try:
            wait_for(lambda: lab.shown()["gc002"][1] == "draining", "the drain")
            assert "keeps its GPUs" in composer("compose", "gc001=0", status=1).stderr
        finally:
            first.send_signal(signal.SIGINT)
    assert lab.fabric.layout() == AT_REST
    states = ["drained", "mixed"] + ["idle"] * 6
    wait_for(lambda: [state for _, state, _ in lab.shown().values()] == states, "the resume")

    def operator_steps_in(name, act):
        if name == "detach gc004":
            lab.run("scontrol", "update", "NodeName=gc005", "State=DRAIN", "Reason=new disk")
            second = composer(*APPLY, status=None)
            lab.harm += [] if "another composer" in second.stderr else ["two composers"]
        return act()

    lab.step = operator_steps_in
    composer("cancel", busy)
    composer(*APPLY)
    wait_for(lambda: lab.job(large)["JobState"] == "COMPLETED", "the large job")
    assert lab.shown()["gc001"] == (1, "drained", "fan")
    assert lab.shown()["gc005"] == (0, "drained", "new disk")
    lab.run("scontrol", "release", pinned)
    assert wait_for(lambda: lab.job(pinned).get("BatchHost"), "the pinned job") == "gc008"
    lab.run("scontrol", "update", "NodeName=gc001,gc005", "State=RESUME")
    wait_for(lambda: {state for _, state, _ in lab.shown().values()} == {"idle"}, "the resume")


def test_a_gpu_that_someone_else_has_moved_is_counted_once(composer, lab):
    lab.fabric.holders[lab.fabric.holders.index("gc002")] = "gc003"
    composer(*APPLY)
    check_settled(lab, AT_REST | {"gc002": 0, "gc003": 2})


def test_a_host_that_cannot_register_stops_no_other(composer, lab):
    lab.step = lambda name, act: None if name == "register gc001" else act()
    assert "register gc001" in composer(*APPLY, "gc001=0", "gc002=2", status=3).stderr
    assert "gc001" not in lab.shown() and lab.shown()["gc002"] == (2, "idle", "none")
    job = composer.submit("-w", "gc002", "--hold", "--wrap=true")
    lab.step = lambda name, act: act()
    composer(*APPLY)
    check_settled(lab)
    lab.run("scontrol", "release", job)
    assert wait_for(lambda: lab.job(job).get("BatchHost"), "the job") == "gc002"


@pytest.mark.parametrize("fault", ["refusal", "kill before", "kill after"])
def test_it_converges_after_a_fault_at_each_step(composer, lab, fault):
    faulted = []
    for number in range(1, 100):
        steps = []
        giver = "gc002" if lab.fabric.layout()["gc001"] < 2 else "gc001"
        asked = {host: lab.fabric.layout()[host] + 1 for host in ("gc001", "gc002")}
        asked[giver] -= 2

        def step(name, act):
            steps.append(name)
            if len(steps) != number:
                return act()
            faulted.append(name.split()[0])
            result = act() if fault == "kill after" else None
            if fault != "refusal":
                os.killpg(process.pid, signal.SIGKILL)
            return result

        lab.step = step
        words = [f"{host}={count}" for host, count in asked.items()]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with composer.spawn(*APPLY, *words, start_new_session=True, **quiet) as process:
            process.wait(120)
        if len(steps) < number:
            break
        assert process.returncode != 0, steps
        lab.step = lambda name, act: act()
        composer(*APPLY)
        check_settled(lab)
    assert set(faulted) == {"update", "release", "detach", "attach", "count", "delete", "register"}
    check_settled(lab, AT_REST | asked)


@pytest.fixture
def fabric(tmp_path):
    mock = RedfishMock(tmp_path, ["a", "b"], ["a", None])
    yield mock
    mock.close()


def test_redfish_is_reached_only_safely(hetq, fabric):
    def ask(*words, status=0, url=fabric.url, ca=fabric.certificate):
        options = (f"--url={url}", f"--credentials={fabric.credentials}", f"--ca-file={ca}")
        done = hetq(*options, *words, program=BUILD / "hetq-redfish", status=status)
        return done.stdout + done.stderr

    assert ask("list") == f"{BLOCKS}/GPU0 a\n{BLOCKS}/GPU1 -\n"
    assert "belongs to another" in ask("attach", f"{BLOCKS}/GPU0", "b", status=3)
    assert "certificate" in ask("list", ca="", status=3)
    assert "certificate" in ask("list", url=fabric.url.replace("127.0.0.1", "localhost"), status=3)
    assert "usage" in ask("list", url=fabric.url.replace("https", "http"), status=2)
    elsewhere = fabric.url.replace("127.0.0.1", "localhost")
    assert "which is not on it" in ask(f"--zone={elsewhere}/zone", "list", status=3)
    fabric.credentials.write_text("composer:wrong")
    assert "401: The credentials are wrong" in ask("list", status=3)
    fabric.credentials.chmod(0o640)
    assert "others than its owner" in ask("list", status=2)


def test_it_reads_dmtfs_own_example(hetq, fabric, corpus):
    top = corpus / "corpus/redfish/public-composability"
    files = {f"/redfish/v1/{p.parent.relative_to(top)}": p for p in top.rglob("index.json")}
    published = {uri: json.loads(path.read_text()) for uri, path in files.items()}
    fabric.answer = lambda path, _: (
        200,
        published.get(path.replace("/v1/", "/v1/.", path == "/redfish/v1/"), {}),
    )
    options = (f"--url={fabric.url}", f"--credentials={fabric.credentials}")
    done = hetq(*options, f"--ca-file={fabric.certificate}", "list", program=BUILD / "hetq-redfish")
    assert done.stdout == f"{BLOCKS}/OffloadBlock9 -\n"


def test_a_sites_own_command_and_a_time_out(composer, lab):
    """The command of the docs, over a vendor's tool that is a stand-in here."""
    page = (ROOT / "docs/pools.md").read_text()
    script = composer.write(
        "fabric", "#!/bin/sh" + page.split("```sh\n#!/bin/sh")[1].split("```")[0]
    )
    vendor = """#!/bin/sh
    [ "$2" != gc003 ] || [ $1 = show ] || sleep 60
    case $1 in show) tr ' ' , <$0.list | sed 's/,-/,/';; *) set -- $1 $2 $3
      redfish $([ $1 = add ] && echo attach || echo detach) $3 $2; redfish list >$0.list;; esac"""
    composer.write("bin/fabricctl", vendor)
    options = f"--credentials={lab.fabric.credentials} --ca-file={lab.fabric.certificate}"
    composer.write("bin/redfish", f'#!/bin/sh\nhetq-redfish --url={lab.fabric.url} {options} "$@"')
    composer.env["PATH"] += f":{composer.folder}/bin"
    composer.write(
        "bin/fabricctl.list", composer("list", program=composer.folder / "bin/redfish").stdout
    )
    site = lab.write_site().replace(f'redfish = "{lab.fabric.url}"', f'command = ["{script}"]')
    (lab.folder / "hetq.toml").write_text(site.replace("0:20", "0:04"))
    composer(*APPLY, "gc001=0", "gc002=2")
    done = composer(*APPLY, "gc002=1", "gc003=2", status=3)
    assert "took over" in done.stderr and "undoing" in done.stderr
    check_settled(lab, AT_REST | {"gc001": 0, "gc002": 2})


def test_the_host_command_that_is_shipped(hetq):
    """With stand-ins for ssh and the host's tools, which only say that they were called."""
    hetq.write("bin/ssh", '#!/bin/bash\nshift 6; exec bash -c "$1"')
    hetq.write("bin/nvidia-smi", '#!/bin/sh\n[ $1 != -L ] || printf "GPU 0\\nGPU 1\\n"')
    hetq.write("bin/who", "#!/bin/sh\ncat people 2>/dev/null || true")
    for tool in ("systemctl", "modprobe"):
        hetq.write(f"bin/{tool}", f'#!/bin/sh\necho {tool} "$@" >>calls')
    hetq.env |= {"PATH": f"{hetq.folder}/bin:/usr/bin:/bin", "HETQ_POOL": "p"}
    hetq.env |= {"HETQ_HOST_SLURM_FOLDER": ".", "HETQ_HOST_OPTIONS_FILE": "options"}

    def ask(*words, **options):
        return hetq(*words, program=ROOT / "packaging/pool-host", **options).stdout

    assert (ask("count", "h"), ask("busy", "h")) == ("2\n", "no\n")
    hetq.write("people", "someone pts/0")
    assert ask("busy", "h") == "yes\n"
    ask("release", "h")
    ask("register", "h", "CPUs=2 Gres=gpu:2", input="NodeName=h\n")
    assert (hetq.folder / "hetq-pool-p.conf").read_text() == "NodeName=h\n"
    assert (
        hetq.folder / "options"
    ).read_text() == "SLURMD_OPTIONS=\"-Z --conf 'CPUs=2 Gres=gpu:2'\"\n"
    calls = (hetq.folder / "calls").read_text()
    assert calls.index("stop slurmd") < calls.index("modprobe -r") < calls.index("start slurmd")


def test_a_rehearsal_recomposes_by_itself(hetq):
    def rehearse(line, **options):
        return hetq("rehearse", "-Q", COSMA, "--", "sh", "-c", line, **options)

    srun = "srun -p cosma8-shm -A do016 -N1"
    show = "printenv CUDA_VISIBLE_DEVICES"
    done = rehearse(f"{srun} --gpus=2 {show}; {srun} --gpus=3 {show}; hetq compose --json")
    two, three, pools = done.stdout.splitlines()
    assert (two, three) == ("0,1", "0,1,2")
    assert [host["gpus"] for host in json.loads(pools)["pools"][1]["hosts"]] == [3, 0, 0]
    assert "pool liqid has 3 GPUs" in rehearse(f"{srun} --gpus=4 true", status=1).stderr
    assert (
        "pool liqid has 3"
        in rehearse(f"hetq run {srun[5:]} -N2 --gpus-per-node=2 true", status=1).stderr
    )


def test_fit_knows_which_gpus_can_move(hetq):
    request = ("-p", "cosma8-shm", "-N1", "--gpus=3")
    report = hetq.json("fit", "--on", COSMA, *request)
    assert "Pool liqid: GPUs must be moved first, which takes 1 min for each." in report["basis"]
    hetq.write("site.toml", COSMA.read_text().replace('"Liqid"', '"Liqid"\npinned = "mad06"'))
    assert "of which 2 can move" in hetq("fit", "--on=site.toml", *request, status=1).stdout
    assert "this machine's own Slurm" in hetq(*APPLY, "--on", COSMA, status=2).stderr


def test_simulate_compares_the_pool_with_the_best_fixed_layout(hetq):
    hetq.write("site.toml", COSMA.read_text().replace('state = "draining"\n', ""))
    rows = ["JobID|Submit|ElapsedRaw|Timelimit|Partition|NNodes|ReqTRES"]
    for number in range(1, 28):
        day, gpus = divmod(number, 9)
        gpus = 8 if gpus == 0 else 1
        submitted = f"2026-01-0{day + 1}T{'01' if gpus == 8 else '12'}:00:00"
        rows.append(f"{number}|{submitted}|3600|02:00:00|dine2|1|cpu=32,gres/gpu={gpus},node=1")
    hetq.write("trace.txt", "\n".join(rows))
    pool, fixed = hetq.json("simulate", "trace.txt", "--on=site.toml")["scenarios"]
    assert fixed["name"].endswith("best fixed layout: cerio as 8")
    assert (pool["jobs"], fixed["jobs"]) == (27, 27)
    # On one host, only two of the eight small jobs of a day run at once.
    assert fixed["mean_wait_s"] == pytest.approx(3 * 12 * 3600 / 27, rel=0.02)
    assert pool["mean_wait_s"] == pytest.approx(3 * 7 * 60 / 27, abs=15)
