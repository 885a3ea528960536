"""Jobs with needs on real Slurm, laid out as each of the four example sites."""

import getpass
import os
import shlex
import shutil
import subprocess

import pytest
from conftest import BUILD, EXAMPLES, example_lab
from slurm_lab import SYSTEM_PATH, expand, wait_for

SLEEP = "--wrap=sleep 60"


def lands(hetq, lab, *args, **options):
    """The GPUs that Slurm gives the job, by node."""
    return lab.started(hetq.submit(*args, SLEEP, **options))["gres"]


def no_jobs(lab):
    return lab.run("squeue", "-a", "-h").stdout == ""


class TestVacc:
    @pytest.fixture(scope="class")
    def lab(self):
        with example_lab("vacc") as running:
            yield running

    def test_the_main_job(self, on_lab, lab):
        job = on_lab("submit", EXAMPLES / "solver.sh").stdout.removeprefix("Submitted batch job ")
        output = on_lab("logs", "--follow", job.strip()).stdout
        assert "with GPUs 0,1" in output
        shown = on_lab.job(job.strip())
        assert (shown["state"], shown["gpus"], shown["exit_code"]) == ("COMPLETED", 2, 0)
        assert shown["gpu"] in ("H100 SXM", "H200 SXM", "H200 NVL")

    def test_slurm_takes_whichever_acceptable_model_is_free(self, on_lab, lab):
        def occupy(tag, nodes, gpus):
            lands(on_lab, lab, f"-N{nodes}", f"--gpus-per-node={gpus}", "-C", tag)

        occupy("GPU_SKU:H200_SXM", 8, 8)
        occupy("GPU_SKU:H200_NVL", 10, 4)
        holder = on_lab.submit("-N2", "--gpus-per-node=4", "-CGPU_SKU:H100", SLEEP)
        lab.started(holder)
        need = ["--gpus=2", "-C", "vram>=80G&fp64"]
        options = on_lab.json("fit", *need)["options"]
        assert [option["free"] for option in options] == [0] * 3
        job = on_lab.submit(*need, SLEEP)
        assert on_lab.job(job)["state"] == "PENDING"
        on_lab("cancel", holder)
        assert list(lab.started(job)["gres"].values()) == [{"h100": 2}]

    def test_several_nodes_get_one_model(self, on_lab, lab):
        # Leave one free node of each kind but the NVL: only a mixture of the others would start.
        lands(on_lab, lab, "-N7", "--gpus-per-node=8", "-CGPU_SKU:H200_SXM")
        lands(on_lab, lab, "-N1", "--gpus-per-node=4", "-CGPU_SKU:H100")
        given = lands(on_lab, lab, "-N2", "--gpus=8", "-C", "vram>=80G&fp64")
        assert [name[:3] for name in given] == ["h2n", "h2n"]

    def test_gpus_stay_on_as_few_nodes_as_hold_them(self, on_lab, lab):
        assert list(lands(on_lab, lab, "--gpus=8", "-C", "fp64").values()) == [{"h200": 8}]
        plain = on_lab("submit", "--gpus=4", SLEEP)
        assert "may spread the 4 GPUs over nodes and models" in plain.stderr

    def test_needs_bind_prefer(self, on_lab, lab):
        given = lands(on_lab, lab, "--gpus=1", "-C", "vram>=140G", "--prefer=GPU_SKU:A100")
        assert list(given.values()) == [{"h200": 1}]
        given = lands(on_lab, lab, "--gpus=1", "-C", "vram>=80G", "--prefer=rt")
        assert list(given.values()) == [{"rtx6000": 1}]

    def test_a_plain_prefer_escapes_the_constraint_with_a_warning(self, on_lab, lab):
        done = on_lab(
            "submit", "--parsable", "--gpus=1", "-CGPU_MEM:140GB", "--prefer=GPU_SKU:A100", SLEEP
        )
        assert "may get a node without GPU_MEM:140GB" in done.stderr
        assert list(lab.started(done.stdout.strip())["gres"].values()) == [{"a100": 1}]

    def test_a_preference_that_cannot_be_met(self, on_lab, lab):
        request = ["-N3", "--gpus-per-node=1", "--prefer=GPU_SKU:A100"]
        assert lab.run("sbatch", *request, SLEEP, check=False).returncode != 0
        assert "--prefer=GPU_SKU:A100" in on_lab.json("fit", *request, status=1)["conflict"]
        assert len(lands(on_lab, lab, *request, "-C", "fp64")) == 3

    def test_a_need_in_the_scripts_prefer(self, on_lab, lab):
        script = on_lab.write("job.sh", "#!/bin/sh\n#SBATCH -G1 --prefer=gpu=h100\nsleep 60\n")
        assert lab.run("sbatch", script, check=False).returncode != 0
        assert list(lab.started(on_lab.submit(script))["gres"].values()) == [{"h100": 1}]

    def test_flag_beats_environment_beats_script(self, on_lab, lab):
        script = on_lab.write("job.sh", "#!/bin/sh\n#SBATCH -G1 -C gpu=a100\nsleep 60\n")
        variable = {"SBATCH_CONSTRAINT": "gpu=h100"}
        for args, env, kind in [
            ([], {}, "a100"),
            ([], variable, "h100"),
            (["-Crt"], variable, "rtx6000"),
        ]:
            job = on_lab.submit(*args, script, env=env)
            assert list(lab.started(job)["gres"].values()) == [{kind: 1}]

    def test_test_only_is_not_believed(self, on_lab, lab):
        request = ["-N3", "--gpus-per-node=1", "-C", "[GPU_SKU:A100|GPU_SKU:H100]"]
        on_lab("fit", *request, status=1)
        assert lab.run("sbatch", *request, SLEEP, check=False).returncode != 0

    def test_an_impossible_plain_request_is_explained(self, on_lab, lab):
        request = ["--gpus=1", "-C", "GPU_SKU:A100&GPU_MEM:96GB"]
        for command in (["submit", *request, SLEEP], ["run", *request, "true"]):
            refusal = on_lab(*command, status=1).stderr
            assert "the A100s here have 40 GB" in refusal and "-C 'vram>=96G'" in refusal
        assert no_jobs(lab)

    @pytest.mark.parametrize(
        "directives, flags, message",
        [
            ("--gres=gpu:h100:1", ["--gpus=1"], "both as type h100 and with no type"),
            ("--gpus=h100:1", ["--gres=gpu:1"], "both as type h100 and with no type"),
            ("--jobname=x", [], "job.sh:2: --jobname is not an option"),
            ("--image=x -C fp64", [], "job.sh:2: --image is not an option"),
            ("-C GPU_SKU:A10O", [], "Did you mean 'GPU_SKU:A100'?"),
            ("-C fp64 -x nosuch1", [], "job.sh:2: there is no node 'nosuch1'"),
            ("-C fp64 -p gpu", [], "there is no partition 'gpu'"),
            ("-C fp64 -A a,b", [], "a job has one account"),
            ("--mem=1G", ["--mem-per-cpu=1G"], "exclude each other"),
            ("-G1\n#SBATCH hetjob\n#SBATCH -C fp64", [], "heterogeneous"),
            ("-G1\n#SBATCH hetjob\n#SBATCH -G1", ["-C", "fp64"], "heterogeneous"),
            ("-C fp64\n#PBS -q nvgpu", [], "#PBS"),
        ],
    )
    def test_bad_input_makes_no_job(self, on_lab, lab, directives, flags, message):
        on_lab.write("job.sh", f"#!/bin/sh\n#SBATCH {directives}\nsleep 60\n")
        assert message in on_lab("submit", *flags, "job.sh", status=2).stderr
        assert no_jobs(lab)

    def test_a_plain_heterogeneous_job_passes_through(self, on_lab, lab):
        header = "#SBATCH -G1 -C GPU_SKU:A100\n#SBATCH hetjob\n#SBATCH -G1 -C GPU_SKU:H100"
        job = on_lab.submit(on_lab.write("job.sh", f"#!/bin/sh\n{header}\nsleep 60\n"))
        parts = on_lab.json("jobs", job)["jobs"]
        assert [part["constraint"] for part in parts] == ["GPU_SKU:A100", "GPU_SKU:H100"]

    def test_odd_names_forge_nothing(self, on_lab, lab):
        names = ["a JobState=COMPLETED UserId=eve(1)", "b\nJobId=999 JobName=c", "d|e\x1b[2J"]
        jobs = [on_lab.submit("--hold", "-J", name, f"--comment={name}", SLEEP) for name in names]
        shown = [job for job in on_lab.json("jobs")["jobs"] if job["state"] == "PENDING"]
        assert [(job["id"], job["name"]) for job in shown] == list(zip(jobs, names))
        table = on_lab("jobs", *jobs).stdout
        assert len(table.splitlines()) == 4 and "\x1b" not in table

    def test_the_dry_run_is_a_command_that_works(self, on_lab, lab):
        text = '\ufeff#!/bin/sh\r\n#SBATCH -G1 -C gpu=a100\r\necho "$1"\r\nsleep 60\r\n'
        on_lab.write("my job.sh", text)
        line = on_lab("submit", "--dry-run", "--parsable", "my job.sh", "it's $HOME").stdout
        assert no_jobs(lab)
        by_hand = lab.run("sh", "-c", line, cwd=on_lab.folder).stdout.strip()
        for job in (by_hand, on_lab.submit("my job.sh", "it's $HOME")):
            assert list(lab.started(job)["gres"].values()) == [{"a100": 1}]
            assert on_lab.job(job)["name"] == "my job.sh"
            assert (
                wait_for(lambda: on_lab("logs", job, status=None).stdout, "output")
                == "it's $HOME\n"
            )

    def test_plain_flags_pass_as_written(self, on_lab):
        flags = ["-N", "1", "--part=nvgpu", "-CGPU_ANY", "--gres", "gpu:1", "--site-own=x", SLEEP]
        assert shlex.split(on_lab("submit", "--dry-run", *flags).stdout) == ["sbatch", *flags]

    def test_run_and_wait_exit_as_the_job_does(self, on_lab):
        report = 'read line; echo "$line $SLURMD_NODENAME"; exit 7'
        done = on_lab("run", "-C", "rt", "sh", "-c", report, input="hello\n", status=7)
        assert done.stdout.startswith("hello r6node")
        waited = on_lab("submit", "--wait", "-C", "rt", input="#!/bin/sh\nexit 5\n", status=5)
        assert waited.stdout.startswith("Submitted batch job ")

    def test_arrays_list_log_and_cancel_by_task(self, on_lab, lab):
        job = on_lab.submit("-a1-4%1", "-Cfp64", "-oout-%A-%2a", "--wrap=echo task; sleep 60")
        wait_for(lambda: on_lab("logs", f"{job}_1", status=None).stdout == "task\n", "output")
        assert (on_lab.folder / f"out-{job}-01").exists()
        assert "is an array" in on_lab("logs", job, status=2).stderr
        on_lab("cancel", f"{job}_3")
        ids = [
            each["id"] for each in on_lab.json("jobs", job)["jobs"] if each["state"] == "PENDING"
        ]
        assert ids == [f"{job}_[2,4%1]"]
        assert "there is no job 999999" in on_lab("cancel", job, 999999, status=1).stderr
        assert not no_jobs(lab)
        on_lab("cancel", job)
        wait_for(lambda: no_jobs(lab), "the array to end")

    def test_a_reservation_decides_the_model(self, on_lab, lab):
        window = ["StartTime=now", "Duration=10", f"Users={getpass.getuser()}"]
        lab.run(
            "scontrol", "create", "res", "ReservationName=class", "Nodes=h100node[01-02]", *window
        )
        given = lands(on_lab, lab, "--gpus=8", "-C", "fp64", "--reservation=class")
        assert sorted(given) == ["h100node01", "h100node02"]
        lab.clear()
        lab.run("scontrol", "delete", "ReservationName=class")

    @pytest.mark.parametrize(
        "command, most",
        [
            ("fit -G1 -Cfp64", 6),
            ("submit -G1 -Cfp64 --wrap=true", 6),
            ("gpus", 5),
            ("nodes", 3),
            ("jobs", 7),
        ],
    )
    def test_a_command_makes_few_slurm_calls(self, on_lab, command, most):
        for name in ("scontrol", "squeue", "sinfo", "sacct", "sacctmgr", "sbatch"):
            real = shutil.which(name, path=SYSTEM_PATH)
            on_lab.write(f"bin/{name}", f'#!/bin/sh\necho {name} >> calls\nexec {real} "$@"\n')
        on_lab(*command.split(), env={"PATH": f"{on_lab.folder}/bin:{on_lab.env['PATH']}"})
        assert 0 < len((on_lab.folder / "calls").read_text().split()) <= most

    @pytest.mark.skipif(os.getuid() != 0, reason="the other tests already run without root")
    def test_an_ordinary_user_needs_no_daemon_and_no_site_file(self, lab):
        home = lab.folder / "nobody"
        home.mkdir()
        program = shutil.copy(BUILD / "hetq", home)
        shutil.chown(home, "nobody")
        argv = [program, "run", "-C", "gpu=h100", "sh", "-c", "echo $(id -un) $SLURMD_NODENAME"]
        env = lab.env | {"HOME": str(home)}
        out = subprocess.check_output(
            argv, env=env, cwd=home, user="nobody", group="nogroup", text=True
        )
        assert out.startswith("nobody h100node")
        assert [path.name for path in home.iterdir()] == ["hetq"]


class TestDiscovery:
    @pytest.fixture(scope="class")
    def lab(self):
        with example_lab("discovery") as running:
            yield running

    def test_needs_find_the_partition_and_the_size(self, on_lab, lab):
        job = lab.started(on_lab.submit("--gpus=2", "-C", "vram>=80G&fp64", SLEEP))
        assert (job["Partition"], job["NodeList"][:3]) == ("gpu", "b02")

    def test_no_partition_is_added_that_would_shorten_the_job(self, on_lab, lab):
        def partitions(*args):
            return lab.job(on_lab.submit("--hold", "-C", "gpu=a40", *args, SLEEP))["Partition"]

        assert partitions() == partitions("-t2:00:00") == "gpu"
        assert partitions("-t30") == "gpu,debug"
        assert partitions("-t30", "-pdebug") == "debug"
        plain = on_lab("submit", "-pdebug,gpu", "--gpus=1", SLEEP).stderr
        assert "ends after 1 h if it starts in debug" in plain

    def test_a_written_partition_is_never_widened(self, on_lab, lab):
        refusal = on_lab("submit", "-pdebug", "-C", "vram>=80G", SLEEP, status=1).stderr
        assert "-p gpu" in refusal and no_jobs(lab)

    def test_exclusions_are_added_to_the_scripts(self, on_lab, lab):
        script = "#!/bin/sh\n#SBATCH -G1 -C vram>=48G -x a01-[01-02],b04-[01-02]\nsleep 60\n"
        job = lab.started(on_lab.submit(on_lab.write("job.sh", script)))
        assert job["NodeList"].startswith(("b02", "c02"))
        assert {"a01-01", "b04-02", "e01-01"} <= set(expand(job["ExcNodeList"]))

    def test_a_long_exclusion_may_name_nodes_of_other_partitions(self, on_lab, lab):
        names = ",".join(["a01-01", "b01-01", "e02-02"] * 5800)
        assert len(names) > 120_000
        job = lab.started(on_lab.submit("-G1", "-C", "rt", "-x", names, SLEEP))
        assert {"a01-01", "b01-01", "e02-02", "d01-01"} <= set(expand(job["ExcNodeList"]))

    def test_with_no_vendor_flag_slurm_sets_both_variables(self, on_lab):
        variables = ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"]
        assert on_lab("run", "-C", "gpu=l40s", "printenv", *variables).stdout == "0\n0\n"

    def test_memory_meant_as_vram_and_a_tag_with_no_gpu_pass_with_warnings(self, on_lab, lab):
        done = on_lab("submit", "-pgpu", "--gpus=1", "--mem=80G", SLEEP)
        assert "--mem=80G is host memory" in done.stderr and "'vram>=80G'" in done.stderr
        done = on_lab("submit", "--parsable", "-pgpu", "-Ca100-80gb", SLEEP)
        assert "asks for no GPU" in done.stderr
        assert list(lab.started(done.stdout.strip())["gres"].values()) == [{}]

    def test_unknown_never_satisfies_until_a_site_file_says(self, on_lab, lab):
        need = ["-C", "gpu=v100&vram>=32G"]
        assert "vram is unknown for d01-[01-02]" in on_lab("submit", *need, SLEEP, status=1).stderr
        given = lands(on_lab, lab, *need, f"--site={EXAMPLES}/discovery.toml")
        assert list(given.values()) == [{"v100": 1}]


class TestHpcats:
    @pytest.fixture(scope="class")
    def lab(self):
        with example_lab("hpcats") as running:
            yield running

    @pytest.mark.parametrize(
        "need, kind",
        [
            ("hip", "mi300a"),
            ("unified", "mi300a"),
            ("gpu=a100", "a100"),
            ("cuda&arch=aarch64", "gh200"),
        ],
    )
    def test_each_architecture(self, on_lab, lab, need, kind):
        assert list(lands(on_lab, lab, "--gpus=1", "-C", need).values()) == [{kind: 1}]

    def test_vendor_and_architecture_are_never_guessed(self, on_lab, lab):
        refusal = on_lab("submit", "--gpus=1", "-C", "fp64", SLEEP, status=2).stderr
        assert "-C 'fp64&vendor=amd'" in refusal and "-C 'fp64&vendor=nvidia'" in refusal
        refusal = on_lab("submit", "--gpus=1", "-C", "cuda", SLEEP, status=2).stderr
        assert "-C 'cuda&arch=aarch64'" in refusal and "-C 'cuda&arch=x86_64'" in refusal
        assert no_jobs(lab)

    @pytest.mark.skipif(os.uname().machine != "x86_64", reason="it must cross to aarch64")
    def test_a_job_that_crosses_architectures_inherits_nothing(self, on_lab):
        done = on_lab("run", "-parm", "-Cfp64", "printenv", env={"CUDA_HOME": "/x86"})
        assert "HETQ_ARCH=aarch64" in done.stdout and "/x86" not in done.stdout
        assert "inherits none of this shell's variables" in done.stderr


class TestCosma:
    @pytest.fixture(scope="class")
    def lab(self):
        settings = {"AccountingStorageEnforce": "associations", "EnforcePartLimits": "NO"}
        with example_lab("cosma", accounting=True, **settings) as running:
            user = getpass.getuser()
            running.run("sacctmgr", "-i", "add", "account", "do015,do016,do018")
            running.run("sacctmgr", "-i", "add", "user", user, "account=do016,do018")
            running.run("sacctmgr", "-i", "modify", "user", user, "set", "defaultaccount=do016")
            running.run("scontrol", "update", "NodeName=ga006", "State=DRAIN", "Reason=repair")
            yield running

    def test_the_default_account_is_used(self, on_lab, lab):
        job = lab.started(on_lab.submit("-C", "vram>=40G&arch=x86_64", SLEEP))
        assert (job["Account"], job["Partition"]) == ("do016", "cosma8-shm")

    def test_another_account_is_offered_but_never_guessed(self, on_lab, lab):
        need = ["--gpus=2", "-C", "gpu=mi210"]
        assert [option["account"] for option in on_lab.json("fit", *need)["options"]] == ["do018"]
        assert "-A do018" in on_lab("submit", *need, SLEEP, status=2).stderr
        assert no_jobs(lab)
        assert lands(on_lab, lab, *need, "-Ado018") == {"ga005": {"mi210": 2}}

    def test_an_account_that_the_user_lacks_is_a_conflict(self, on_lab):
        answer = on_lab.json("fit", "-C", "gpu=a30", status=1)
        assert answer["conflict"] == ["gpu=a30", "your accounts"]
        usable = {gpu["model"]: gpu["usable"] for gpu in on_lab.json("gpus")["gpus"]}
        assert usable["MI210"] and not usable["A30"]

    @pytest.mark.parametrize("enforce", ["ALL", "ANY", "NO"])
    def test_several_partitions_with_the_account_allowed_in_one(self, on_lab, lab, enforce):
        lab.reconfigure(EnforcePartLimits=enforce)
        request = ["-pmi300x,cosma8-shm", "--gpus=1"]
        accepted = lab.run("sbatch", "-o/dev/null", *request, SLEEP, check=False).returncode == 0
        assert accepted == (enforce != "ALL")
        on_lab("fit", *request, status=0 if accepted else 1)
        assert list(lands(on_lab, lab, *request, "-Cfp64").values()) == [{"a100": 1}]

    def test_a_forbidden_partition_would_pend_for_ever(self, on_lab, lab):
        on_lab("submit", "-pdine2", "-Cfp64", SLEEP, status=1)
        assert no_jobs(lab)
        assert "it may never start" in on_lab("submit", "-pdine2", "--gpus=1", SLEEP).stderr

    def test_out_of_service_is_feasible_with_no_start(self, on_lab):
        (option,) = on_lab.json("fit", "-C", "gpu=mi300a", "-Ado018")["options"]
        assert (option["start"], option["why_no_start"]) == (None, "partition mi300a is down")

    def test_a_site_file_adds_the_nodes_outside_slurm(self, on_lab, lab):
        site = f"--site={EXAMPLES}/cosma.toml"
        assert "ssh gn001" in on_lab("submit", site, "-C", "gpu=v100", SLEEP, status=1).stderr
        assert no_jobs(lab)

    def test_jobs_and_logs_outlast_the_controllers_memory(self, on_lab, lab):
        lab.reconfigure(MinJobAge=2, AccountingStoreFlags="job_comment")
        job = on_lab.submit("-Cgpu=a100", "-Ja|b\nc", "-oold-%j.log", "--wrap=echo kept; exit 3")
        forgotten = ("scontrol", "show", "job", job)
        wait_for(lambda: lab.run(*forgotten, check=False).returncode != 0, "the purge", 120)
        shown = on_lab.job(job)
        assert (shown["state"], shown["exit_code"], shown["name"]) == ("FAILED", 3, "a|b\nc")
        assert on_lab("logs", job).stdout == "kept\n"
        assert job in [each["id"] for each in on_lab.json("jobs", "--all")["jobs"]]
