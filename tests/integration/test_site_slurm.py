"""The generated configuration and the submit hook, on real Slurm."""

import getpass
import os
import re
import shlex

import pytest
from conftest import BUILD, EXAMPLES, ROOT
from generated_lab import GeneratedLab
from local_lab import reaches
from slurm_lab import Lab, Node, wait_for

# What Slurm says whatever its nodes and partitions are: at a first start, of missing libraries, and
# of the lab's probe of its port.
USUAL_NOISE = "state (save )?file|_state|mpi|MPI|http_parser|Zero Bytes"


def generated_lab(site, **options):
    return GeneratedLab(BUILD / "hetq", (EXAMPLES / f"{site}.toml").read_text(), **options)


def kinds_found(hetq, site):
    return [each["kind"] for each in hetq.json("site check", site, status=None)["findings"]]


@pytest.mark.parametrize("site", ["cosma", "discovery", "hpcats", "vacc"])
def test_slurm_starts_on_it_runs_the_examples_and_shows_no_drift(hetq, site):
    with generated_lab(site, accounting=site == "cosma") as lab:
        if site == "cosma":
            lab.run("sacctmgr", "-i", "add", "account", "do015,do016,do018")
            lab.run("sacctmgr", "-i", "add", "user", getpass.getuser(), "account=do015,do016,do018")
        hetq.env["SLURM_CONF"] = str(lab.conf)
        errors = [line for line in lab.errors() if not re.search(USUAL_NOISE, line)]
        # COSMA has no default partition, and hetq invents none.
        assert ["default partition" in line for line in errors] == [True] * (site == "cosma")
        assert kinds_found(hetq, lab.site) == ["compiler"] * (site == "cosma")
        hetq("site", "import", "-o", "back.toml")
        assert kinds_found(hetq, "back.toml") == []
        examples = re.findall("^sbatch (.*) job.sh", hetq("site", "docs", lab.site).stdout, re.M)
        assert len(examples) >= 3
        for options in examples:
            lab.run("sbatch", "--hold", *shlex.split(options), "--wrap=true")
        if site == "hpcats":
            shown = lab.run("srun", "-Chip", "env").stdout
            assert "ROCR_VISIBLE_DEVICES=0" in shown and "CUDA_VISIBLE_DEVICES" not in shown
            assert "SLURM_JOB_PARTITION=amd" in shown


class TestHook:
    @pytest.fixture(scope="class")
    def lab(self):
        with generated_lab("vacc", each=2) as running:
            yield running

    @staticmethod
    def held(lab, *options, **who):
        submit = ["sbatch", "--parsable", "--hold", "-D/", "-o/dev/null", *options, "--wrap=true"]
        return lab.run(*submit, **who).stdout.strip()

    def test_srun_and_sbatch_take_needs(self, on_lab, lab):
        shown = lab.run("srun", "-C", "vram>=90G&rt", "printenv", "SLURMD_NODENAME")
        assert shown.stdout.startswith("r6node") and "asking for RTX PRO 6000" in shown.stderr
        job = lab.run("sbatch", "--parsable", "-G16", "-Cfp64", "-o/dev/null", "--wrap=sleep 60")
        started = lab.started(job.stdout.strip())
        assert started["gres"] == {"h2xnode01": {"h200": 8}, "h2xnode02": {"h200": 8}}
        assert started["AdminComment"].startswith("hetq:constraint=fp64;")

    def test_a_preference_cannot_escape_the_needs(self, on_lab, lab):
        where = ["srun", "-C", "vram>=80G", "printenv", "SLURMD_NODENAME"]
        assert lab.run(*where[:3], "--prefer=rt", *where[3:]).stdout.startswith("r6node")
        assert not lab.run(*where[:3], "--prefer=GPU_SKU:A100", *where[3:]).stdout.startswith("a1")

    def test_the_warning_comes_only_without_a_constraint(self, on_lab, lab):
        assert "has no constraint" in lab.run("srun", "-G1", "true").stderr
        assert lab.run("srun", "-G1", "-CGPU_ANY", "true").stderr == ""
        assert lab.run("srun", "true").stderr == ""
        assert "no constraint" not in on_lab("run", "-Ccuda", "true").stderr

    @pytest.mark.parametrize(
        "options, explanation",
        [
            ("-G1 -C GPU_SKU:A100&GPU_MEM:96GB", "the A100s here have 40 GB"),
            ("-C vram>=200G", "the most there is 141 GB"),
            ("-N1 -G9 -CGPU_ANY", "the most there is 8 GPUs"),
            ("-G1 -C vrma>=80G", "Did you mean 'vram'?"),
            ("-G1 -C vram>=%s%n", "%s%n"),
        ],
    )
    def test_an_impossible_request_is_explained(self, lab, options, explanation):
        for command in (["sbatch", "--wrap=true"], ["srun", "true"]):
            done = lab.run(command[0], *options.split(), command[1], check=False)
            assert done.returncode == 1 and explanation in done.stderr
            assert "Requested node configuration" not in done.stderr

    def test_an_update_takes_needs_too(self, on_lab, lab):
        who = {"user": "nobody", "cwd": "/"} if os.getuid() == 0 else {}
        job = self.held(lab, "-G1", "-Cfp64", **who)
        lab.run("scontrol", "update", f"JobId={job}", "Features=vram>=96G&rt", **who)
        assert lab.job(job)["Features"] in ("GPU_MEM:96GB", "GPU_SKU:RTX6000")
        refused = lab.run("scontrol", "update", f"JobId={job}", "Features=vram>=1T", check=False)
        assert refused.returncode == 1 and "96GB" in lab.job(job)["Features"]
        lab.run("scontrol", "update", f"JobId={job}", "Features=vram<=40G")
        assert "constraint=vram<=40G" in lab.job(job)["AdminComment"]

    def test_a_new_policy_holds_without_a_restart_and_in_a_rehearsal(self, on_lab, lab):
        job = self.held(lab, "-G1", "-CGPU_ANY")
        lab.site.write_text(lab.site.read_text().replace('"warn"', '"reject"'))

        def refused():
            lab.generate()
            (lab.folder / "job_submit.lua").touch()  # Slurm compares whole seconds.
            return lab.run("sbatch", "--test-only", "-G1", "--wrap=true", check=False).stderr

        wait_for(lambda: "must say which GPUs" in refused(), "the new policy")
        assert lab.run("scontrol", "update", f"JobId={job}", "Features=", check=False).returncode
        rehearsed = on_lab("rehearse", lab.site, "--", "srun", "-G1", "true", status=1)
        assert "must say which GPUs" in rehearsed.stderr

    def test_slurm_works_on_if_the_hook_cannot_load(self, on_lab, lab):
        (lab.folder / "hetq.toml").write_text("not toml")

        def passes():
            (lab.folder / "job_submit.lua").touch()
            return not lab.run(
                "sbatch", "--test-only", "-G1", "--wrap=true", check=False
            ).returncode

        wait_for(passes, "the hook to be off")
        assert any("the hook is off" in line and "hetq.toml:1" in line for line in lab.errors())
        assert "Invalid feature" in lab.run("srun", "-Cfp64", "true", check=False).stderr


def test_the_one_machine_engine_gives_the_same_warning(hetq):
    done = hetq("rehearse", "-Q", EXAMPLES / "vacc.toml", "--", "sbatch", "-G1", "--wrap=true")
    assert "warning: this job has no constraint" in done.stderr


class TestARunningSlurm:
    @pytest.fixture(scope="class")
    def lab(self):
        nodes = [
            Node("gn001", gpus={"v100": 6}, tags=("v100-32gb",)),
            Node("gn004", gpus={"h100": 1}, tags=("h100-nvl",)),
        ]
        partitions = [
            "PartitionName=p Nodes=ALL Default=YES OverSubscribe=FORCE:2 MaxTime=600",
            "PartitionName=old Nodes=gn001 AllowAccounts=gone",
        ]
        with Lab(nodes, partitions, accounting=True) as running:
            yield running

    @pytest.mark.parametrize(
        "old, new, kind, stated, real",
        [
            ("count = 6", "count = 10", "gpu-count", "10 x V100", "6 x V100"),
            ('model = "h100-nvl"', 'model = "h100-pcie"', "gpu-model", "H100 PCIe", "H100 NVL"),
            ('["v100-32gb"]', "[]", "tag", "without v100-32gb", "with v100-32gb"),
            ('"10:00:00"', '"12:00:00"', "partition", "12:00:00", "10:00:00"),
            ('names = "gn004"', 'names = "gn[004-005]"', "node", "a Slurm node", "no such node"),
        ],
    )
    def test_drift(self, on_lab, old, new, kind, stated, real):
        text = on_lab("site", "import").stdout
        text = re.sub(r', device_files = \[.*?"\]|slurm = "Node.*', "", text)
        site = on_lab.write("site.toml", text.replace(old, new))
        findings = on_lab.json("site check", site, status=1)["findings"]
        sides = next(each for each in findings if each["kind"] == kind)["sources"]
        assert stated in sides[0]["says"] and real in sides[1]["says"]
        assert sides[0]["place"].startswith(f"{site}:") and sides[1]["place"] == "slurm"

    def test_a_partition_for_an_account_that_does_not_exist(self, on_lab, lab):
        on_lab("site", "import", "-o", "site.toml")
        assert "there is no account gone" in on_lab("site", "check", "site.toml", status=1).stdout
        lab.run("sacctmgr", "-i", "add", "account", "gone")
        on_lab("site", "check", "site.toml")

    def test_a_slurm_that_does_not_answer_is_not_a_pass(self, on_lab):
        on_lab("site", "import", "-o", "site.toml")
        failing = on_lab.write("bin/scontrol", "#!/bin/sh\necho Unable to contact >&2; exit 1\n")
        on_lab.env["PATH"] = f"{failing.parent}:{on_lab.env['PATH']}"
        assert "not compared" in on_lab("site", "check", "site.toml", status=3).stderr

    def test_a_snapshot_answers_as_the_cluster_did_and_can_hide_names(self, on_lab, lab):
        name = "secret JobState=FAILED\nJobId=9"
        reaches(on_lab, on_lab.submit("-J", "secret", "-t5", "--wrap=true"), "COMPLETED")
        job = ["-Ch100-nvl", "-G1", "-t5", "--comment=secret", "-osecret.out", "--wrap=sleep 300"]
        reaches(on_lab, on_lab.submit("-J", name, *job), "RUNNING")
        on_lab.submit("-a1-4%2", "-Jsecret", *job)
        lab.run("scontrol", "update", "NodeName=gn001", "State=DRAIN", "Reason=secret fan")
        try:
            on_lab("snapshot", "whole")
            on_lab("snapshot", "hidden", "--anonymise")
            live = on_lab.json("jobs")["jobs"], on_lab.json("gpus")["gpus"]
        finally:
            lab.run("scontrol", "update", "NodeName=gn001", "State=RESUME")

        def essence(jobs, gpus):
            keys = ("id", "state", "gpus", "constraint", "time_limit_s")
            waiting = [job for job in jobs if job["state"] in ("PENDING", "RUNNING")]
            return [[job[key] for key in keys] for job in waiting], [gpu["free"] for gpu in gpus]

        for folder in ("whole", "hidden"):
            saved = [on_lab.json(what, "--on", folder)[what] for what in ("jobs", "gpus")]
            assert essence(*saved) == essence(*live) and all(job["start"] for job in saved[0])
        assert {job["user"] for job in saved[0]} == {"user1"}
        texts = "".join(path.read_text() for path in (on_lab.folder / "hidden").iterdir())
        assert "secret" not in texts and str(on_lab.folder) not in texts
        assert "there already" in on_lab("snapshot", "whole", status=2).stderr
        on_lab.write("whole/version.txt", "hetq-snapshot 2\n")
        assert "Upgrade" in on_lab("gpus", "--on=whole", status=2).stderr

    def test_the_operators_guide(self, on_lab, lab):
        """Its commands, with the lab's folder for /etc/slurm. The ssh test covers `discover`."""
        guide = re.search(r"```sh\n(.*?)```", (ROOT / "docs/operators.md").read_text(), re.S)[1]
        commands = [line for line in guide.splitlines() if "discover" not in line]
        assert len(guide.splitlines()) <= 5
        before = lab.run("scontrol", "-o", "show", "partition").stdout
        for command in commands:
            on_lab("-c", command.replace("/etc/slurm", str(lab.folder)), program="sh")
        assert (on_lab.folder / "pages/index.md").exists()
        kept = [
            line for line in lab.conf.read_text().splitlines() if not re.match("Node|Part", line)
        ]
        kept += ["JobSubmitPlugins=lua", "Include hetq-nodes.conf", "Include hetq-partitions.conf"]
        lab.conf.write_text("\n".join([*kept, ""]))
        (lab.folder / "gres.conf").write_text("Include hetq-gres.conf\n")
        lab.restart()
        assert lab.run("scontrol", "-o", "show", "partition").stdout == before
        assert lab.run("srun", "-Cvram>=90G", "printenv", "SLURMD_NODENAME").stdout == "gn004\n"
        on_lab("site", "check", "site.toml")
