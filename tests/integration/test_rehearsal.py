"""`hetq rehearse`, and the same scripts on it and on real Slurm."""

import difflib
import getpass
import os
import pty
import re
import select
import signal
import subprocess

import pytest
from conftest import EXAMPLES, example_lab
from local_lab import alive, pid_in
from slurm_lab import wait_for

FIRST_JOB = 7000
ACCOUNTS = ["do009", "do015", "do016", "do017", "do018"]
PRELUDE = """
exec 2>&1
t() { echo "+ $*"; "$@"; echo "= $?"; }
ended() { while [ "$(squeue -h -j $1)" ]; do sleep 0.1; done; }
recorded() {
  ended $1
  until [ "$(sacct -n -j $1 -o State,JobName | grep -cvE 'RUNNING|PENDING|allocation')" = $2 ]; do
    sleep 0.2
  done
}
waits() { until squeue -h -j $1 -o '%T %r' | grep -q $2; do sleep 0.1; done; }
printf '#!/bin/sh\\necho "$SLURM_JOB_PARTITION $SLURM_JOB_ACCOUNT"\\n' > script.sh
AMD='-p cosma8-shm2 -A do018'
BIG='-p mi300x -A do018'
"""
# Slurm's own plumbing, and the variables of other vendors, which hetq leaves out on purpose.
OWN_VARIABLES = re.compile(
    r"^(\d+: )?(HETQ_\w+|PATH|OLDPWD|PWD|TMPDIR|CUDA_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL"
    r"|ZE_AFFINITY_MASK|SRUN_DEBUG|SLURM_(CONF|TASK_PID|WORKING_CLUSTER|NODE_ALIASES|UMASK"
    r"|MEM_PER_CPU|SRUN_COMM_\w+|STEP_LAUNCHER_PORT|DISTRIBUTION|LABELIO|\w+_PACK_GROUP_0))=.*\n",
    re.M,
)


def comparable(text):
    """Job ids by order of appearance, and without times or what only a busy controller says."""
    busy = "queued and waiting|has been allocated|Pending job|Waiting for resource|are ready for"
    text = re.sub(
        rf"(?m)^(srun|salloc): .*({busy}|has been revoked|Force Terminated).*\n", "", text
    )
    text = re.sub(r"\w{3} \w{3} \d\d [\d:]{8} \d{4}|\d{4}-\d\d-\d\dT[\d:]{8}", "TIME", text)
    text = OWN_VARIABLES.sub("", text)
    ids = {}
    return re.sub(r"(?<!\w)7\d{3}(?!\d)", lambda m: f"J{ids.setdefault(m[0], len(ids)):03}", text)


def compare(hetq, lab, site, script, prepare="true"):
    hetq.write("case.sh", PRELUDE + script + "true\n")
    real = hetq("case.sh", program="sh", env={"SLURM_CONF": str(lab.conf)}).stdout
    lab.clear()
    for left in hetq.folder.iterdir():
        if left.name != "case.sh" and left.is_file():
            left.unlink()
    skip_ids = f"scancel $(sbatch --parsable -H -a 1-{FIRST_JOB - 1} {prepare} --wrap true)"
    argv = ["rehearse", EXAMPLES / f"{site}.toml", "--", "sh", "-c", f"{skip_ids}; sh case.sh"]
    sides = [comparable(text).splitlines() for text in (real, hetq(*argv, timeout=30).stdout)]
    differences = list(difflib.unified_diff(*sides, "Slurm", "rehearsal", n=1, lineterm=""))
    assert not differences, "\n".join(differences)
    assert len(real) > 40


COSMA = {
    "the site's page": """
        t sinfo -a
        t sinfo -p cosma8-shm2 -N -l
        t squeue -p mi300x
        scontrol show partition=dine2 | grep AllowAccounts
        t scontrol show partition=
        t sbatch -W -p cosma8-shm -A do016 -o out script.sh; cat out
        t sbatch --nodelist=ga004 script.sh
        echo 'echo on $SLURMD_NODENAME; exit 3' | srun -p mi300x -A do018 -t 10 /bin/bash
    """,
    "sinfo": """
        t sinfo -l; t sinfo -s; t sinfo -N; t sinfo -h -o %P; t sinfo -t idle -o '%N %D'
        t sinfo -o '%20N %.5c %10m %G' -S N -p cosma8-shm2,mi300x
        t sinfo -p cosma8-shm2 -o '%R|%a|%l|%F|%C|%c|%z'
        t sinfo -n ga007 -O NodeList,Gres:30,GresUsed:.30,CPUsState,StateLong
        t scontrol show partition mi300x
        t scontrol show hostnames 'a[08-10],b'; t scontrol show hostlist a1,a2,a4
        t scontrol show node nosuch
    """,
    "refusals": """
        t sbatch -p nosuch script.sh; t sbatch -p mi300x -A do016 script.sh
        t sbatch -p mi300x script.sh
        for flag in -Cnosuch --gpus=9 -t9-0 -N3 -c999 -wnosuch -a5-1 -dfoo:1 --reservation=x; do
          t sbatch $BIG $flag script.sh
        done
        t srun $BIG -G9 true; t salloc $BIG -G9 true
        sbatch --nosuch 2>/dev/null; echo $?; sbatch missing.sh 2>/dev/null; echo $?
        t squeue -j 99999; t scontrol show job 99999; t scontrol requeue 99999
        t scancel 99999; t scancel; t scancel foo; t sacct -o foo
    """,
    "a batch job's variables": """
        sbatch -W $AMD -N2 -n4 -c2 --gpus-per-node=1 --mem=2G -J x -o out --wrap 'env | sort'
        cat out
        sbatch -W $BIG --array=3-7:4%1 --gpus=2 -o 'out%a' --wrap 'env | sort'; cat out3 out7
    """,
    "a step's variables": """
        srun $BIG --mem=1G env | sort
        sbatch -W $AMD -N2 --ntasks-per-node=2 --gres=gpu:1 --mem=1G -o out --wrap 'srun -l env'
        sort out
        salloc $BIG -n2 --mem=1G env | sort
    """,
    "tasks": """
        srun $AMD -N2 -n3 -l sh -c 'echo $SLURMD_NODENAME $SLURM_PROCID $SLURM_LOCALID' | sort
        echo fed | srun $BIG -n2 -l cat | sort
        srun $BIG -n12 -l printf x | sort
        srun $BIG -n2 --gpus-per-task=2 -l printenv ROCR_VISIBLE_DEVICES | sort
        srun $BIG -n2 -J x -o '%x-%t-%s-%n.txt' printenv SLURM_PROCID; grep . x-*
        t srun $BIG -n2 sh -c 'exit 3'
        t srun $BIG sh -c 'kill -9 $$'
        srun $BIG nosuch 2>/dev/null; echo $?
        t salloc $BIG sh -c 'srun -n5 true; exit 4'
        salloc -Q $BIG -n2 -G2 --mem-per-cpu=1G sh -c '
          for i in 1 2; do
            srun -n1 -G1 --exact sh -c "printenv ROCR_VISIBLE_DEVICES; touch $i
              until [ -e 1 -a -e 2 ]; do sleep 0.1; done" &
          done; wait' | sort
    """,
    "the queue": """
        a=$(sbatch --parsable $BIG -G8 -t 10 -J longername12 --wrap 'sleep 60'); waits $a RUNNING
        b=$(sbatch --parsable $BIG -G1 -a 0-9%2 --comment hi --wrap true); waits $b Resources
        c=$(sbatch --parsable $BIG -d afterok:$a --wrap true); waits $c Dependency
        d=$(sbatch --parsable $BIG -H --mem=3G --wrap true)
        e=$(sbatch --parsable -p mi300a -A do018 --wrap true); waits $e PartitionDown
        t squeue -o '%.18i %.9P %.8j %.8u %.2t %.6D %R|%l|%C|%k|%E|%F|%K|%a|%Z'
        t squeue --noheader --format='%i|%T' --states=all --name longername12
        t squeue -h -r -j $b -t PD -O JobArrayID:10,StateCompact:4,tres-per-job
        t squeue --noheader --format='%i %t' --job $a,$d
        t sinfo -p mi300x -o '%t %C'
        t scontrol update jobid=$d timelimit=7 name=renamed; t scancel ${b}_3
        scontrol show job $d | grep -oE '(JobName|JobState|Reason|TimeLimit|Partition|StdOut)=[^ ]*'
        t squeue -h -j $b -o %i
        t scontrol release $d; ended $d
        t scancel --name wrap; t scancel $a; ended $a; t squeue -h
    """,
    "accounting": """
        a=$(sbatch --parsable $BIG -n2 -J job --wrap 'srun true; srun -n1 false; exit 3')
        b=$(sbatch --parsable $BIG -a 1,2 --wrap true)
        c=$(sbatch --parsable $BIG --wrap 'touch on; sleep 60')
        until [ -e on ]; do sleep 0.1; done; scancel $c
        recorded $a 4; recorded $b 4; recorded $c 2
        t sacct -j $a
        t sacct -o JobID,State,NodeList --parsable2 -j $b
        t sacct -X --noheader --format=jobid,state%20 --job $a,$c
        t sacct -P -b -j $c
        t sacct -X -p -n --clusters all --name job -j $a \\
          --starttime now-1hour --endtime now -o User,Account,Timelimit
    """,
    "signals and files": """
        printf '#!/bin/sh\\ntrap "echo $1 got it; exit 7" USR1\\n' > trap.sh
        echo 'touch $1; sleep 30 & wait' >> trap.sh; chmod +x trap.sh
        a=$(sbatch --parsable $BIG -o a trap.sh script)
        b=$(sbatch --parsable $BIG -o b --wrap 'srun ./trap.sh step; echo then $?')
        until [ -e script -a -e step ]; do sleep 0.1; done
        t scancel --batch --signal=USR1 $a; t scancel $b --signal USR1; ended $a; ended $b
        grep -h -e got -e then a b
        t sbatch -W $BIG -J x -o '%x-%u-%4a-%%.o' -e '%x-%n.e' -a 5 \\
          --wrap 'echo o; echo e >&2; exit 9'
        grep . x-*
        echo old > kept
        sbatch -QW $BIG -o kept --open-mode=append --export=ALL,A=1 --wrap 'echo $A'
        cat kept; t sbatch -W $BIG -o /dev/null --wrap 'kill -9 $$'
    """,
}


class TestCosma:
    @pytest.fixture(scope="class")
    def lab(self):
        settings = {"FirstJobId": FIRST_JOB, "AccountingStorageEnforce": "associations"}
        with example_lab("cosma", accounting=True, name="cosma", **settings) as running:
            running.run("sacctmgr", "-i", "add", "account", ",".join(ACCOUNTS))
            me = ["user", getpass.getuser()]
            running.run("sacctmgr", "-i", "add", *me, f"account={','.join(ACCOUNTS)}")
            running.run("sacctmgr", "-i", "modify", *me, "set", "defaultaccount=do009")
            for nodes, state in (("gc[001-008],ga006", "drain"), ("ga008", "down")):
                reason = f"reason={state.replace('drain', 'draining')}"
                running.run("scontrol", "update", f"nodename={nodes}", f"state={state}", reason)
            trial = ["sbatch", "--test-only", "-pmi300x", "-Ado018", "--wrap=true"]
            wait_for(lambda: running.run(*trial, check=False).returncode == 0, "the accounts")
            yield running

    @pytest.mark.parametrize("case", COSMA)
    def test_like_slurm(self, hetq, lab, case):
        compare(hetq, lab, "cosma", COSMA[case], "-p mi300x -A do018")


class TestVacc:
    @pytest.fixture(scope="class")
    def lab(self):
        with example_lab("vacc", FirstJobId=FIRST_JOB) as running:
            yield running

    def test_the_sites_page(self, hetq, lab):
        script = """
        printf '#!/bin/sh\\nsinfo -h -N -n $SLURM_JOB_NODELIST -o %%f | sort -u\\n' > myjob.sh
        has() {
          sbatch -QW -o out "$@" myjob.sh
          echo "$* = $? $(wc -l < out) $(grep -cE "$want" out)"
        }
        for want in GPU_FP:FP64 GPU_ANY GPU_SKU:H200 GPU_MEM:140GB GPU_SKU:RTX6000 \\
            'GPU_SKU:H100|GPU_SKU:H200' 'GPU_MEM:80GB|GPU_MEM:96GB|GPU_MEM:140GB'; do
          has --gpus=1 --constraint="$want"
        done
        want=HOPPER.*140GB; has --gpus=1 --constraint='GPU_GEN:HOPPER&GPU_MEM:140GB' --time=04:00:00
        want=H200; has --gpus=4 --constraint=GPU_SKU:H200
        want=H200; has --nodes=4 --constraint='[GPU_SKU:H100|GPU_SKU:H200]'
        t salloc -C 'GPU_SKU:A100&GPU_MEM:96GB' true
        t sbatch -C 'GPU_SKU:A100&GPU_MEM:96GB' myjob.sh
        sleep 1; sinfo -p nvgpu -o "%N %f" | grep GPU | sort
        scontrol show node h2xnode01 | grep Features
        """
        compare(hetq, lab, "vacc", script)


def rehearse(hetq, site, script, *flags, **options):
    return hetq("rehearse", *flags, EXAMPLES / f"{site}.toml", "--", "sh", "-c", script, **options)


def test_flags_after_the_command_are_its_own(hetq):
    srun = "srun -p mi300x -A do018 -G1 printenv SLURM_JOB_ACCOUNT".split()
    done = hetq("rehearse", EXAMPLES / "cosma.toml", "-Q", *srun)
    assert done.stdout == "do018\n" and "rehearsing" not in done.stderr


def test_noderes_lists_what_sinfo_does(hetq):
    def names(command):
        return set(rehearse(hetq, "discovery", command).stdout.split())

    first_column = "| tail -n +2 | cut -d' ' -f1"
    assert len(names(f"noderes -c {first_column}")) == 500
    assert names(f"noderes -c -p gpu {first_column}") == names("sinfo -hN -p gpu -o %N")
    busy = "salloc -Q -p gpu -w a01-01 -G2 noderes -f -g | grep a01-01"
    assert "l40s:1" in names(busy) and "--partition=VALUE" in names("noderes -h")


def test_it_is_plain_that_no_gpu_is_behind_it(hetq):
    done = rehearse(hetq, "hpcats", "hetq gpus; hetq run -parm -G1 env; exit 6", status=6)
    assert "no GPU behind them" in done.stderr and "MI300A (stand-in)" in done.stdout
    assert {"HETQ_ARCH=aarch64", "HETQ_STAND_IN=1", "HETQ_TARGET=sm_90"} <= set(done.stdout.split())


def test_the_user_holds_only_the_accounts_that_are_named(hetq):
    script = "srun -p cosma8-shm printenv SLURM_JOB_ACCOUNT; srun -p mi300x -A do018 true"
    done = rehearse(hetq, "cosma", script, "-Ado016", status=1)
    assert done.stdout == "do016\n" and "Invalid account" in done.stderr
    assert "Did you mean" in rehearse(hetq, "cosma", "true", "-Ado16", status=2).stderr


def test_needs_work_there_through_either_engine(hetq):
    job = "-C 'vram>=96G&fp64' -G2 --wrap 'sinfo -hN -n $SLURM_JOB_NODELIST -o %G'"
    script = f"for on in local slurm; do hetq submit --on $on -QW -o out {job}; cat out; done"
    assert rehearse(hetq, "vacc", script).stdout.count("gpu:h200") == 2


@pytest.mark.parametrize("how", ["exit", "kill"])
def test_it_leaves_nothing_behind(hetq, how):
    (hetq.folder / "tmp").mkdir()
    hetq.env["TMPDIR"] = str(hetq.folder / "tmp")
    job = "trap '' TERM; echo \\$PPID > keeper; setsid sleep 600 & echo \\$! > job; wait"
    script = f'sbatch -Q -o /dev/null --wrap "{job}"; read line'
    process = hetq.spawn(
        "rehearse", EXAMPLES / "vacc.toml", "--", "sh", "-c", script, stdin=subprocess.PIPE
    )
    pids = [pid_in(hetq.folder / name) for name in ("keeper", "job")]
    if how == "kill":
        process.send_signal(signal.SIGKILL)
        wait_for(lambda: not os.listdir(hetq.env["TMPDIR"]), "the folder to go")
    process.communicate("\n")
    assert not any(map(alive, pids)) and not os.listdir(hetq.env["TMPDIR"])
    assert sorted(os.listdir(hetq.folder)) == ["job", "keeper", "tmp"]


def test_srun_pty_in_a_rehearsals_shell(hetq):
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(hetq.folder)
        argv = ["hetq", "rehearse", str(EXAMPLES / "cosma.toml")]
        os.execvpe("hetq", argv, hetq.env | {"SHELL": "/bin/bash"})

    def type_until(line, answer):
        os.write(terminal, line)
        seen = b""
        while answer not in seen:
            assert select.select([terminal], [], [], 60)[0], f"no {answer} in {seen}"
            seen += os.read(terminal, 1024)

    type_until(b"srun -p mi300x -A do018 -t 10 --pty /bin/bash\n", b"--pty")
    # The program to interrupt gives the answer itself: bash can lose a ^C while it starts one.
    type_until(b"test -t 0 && echo on $SLURMD_NODENAME >where; tail -f where\n", b"on ga007")
    type_until(b"\x03", b"^C")
    type_until(b"echo still $SLURM_JOB_ID; exit 5\n", b"code 5")
    type_until(b"echo back $?$SLURM_JOB_ID.; exit\n", b"back 5.")
    assert os.waitpid(pid, 0)[1] == 0
    os.close(terminal)
