"""Real Slurm on loopback: one slurmd for each node, with stand-ins for the GPU device files.

Every daemon is a child of the test process and runs in the foreground, so stopping the lab stops
them all. It works as root or as an ordinary user.
"""

import getpass
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

SYSTEM_PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"

# As VACC publishes them. Its site file leaves them to hetq.
HOPPER = "GPU_GEN:HOPPER GPU_MEM:{}GB GPU_CC:9.0"
VACC_TAGS = {
    "a100-pcie-40gb": "GPU_FP:FP64 GPU_SKU:A100 GPU_GEN:AMPERE GPU_MEM:40GB GPU_CC:8.0",
    "H100 SXM": "GPU_FP:FP64 GPU_SKU:H100 GPU_SKU:H100_SXM " + HOPPER.format(80),
    "H200 SXM": "GPU_FP:FP64 GPU_SKU:H200 GPU_SKU:H200_SXM " + HOPPER.format(140),
    "H200 NVL": "GPU_FP:FP64 GPU_SKU:H200 GPU_SKU:H200_NVL " + HOPPER.format(140),
    "RTX PRO 6000 Server": "GPU_SKU:RTX6000 GPU_GEN:BLACKWELL GPU_MEM:96GB GPU_CC:12.0",
}


def wait_for(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return result


def expand(hosts):
    """A host list with at most one range in each item."""
    names = []
    for prefix, first, last in re.findall(r"([^,\[\]]+)(?:\[(\d+)-(\d+)\])?", hosts):
        numbers = range(int(first), int(last) + 1) if first else []
        names += [f"{prefix}{n:0{len(first)}}" for n in numbers] or [prefix]
    return names


@dataclass
class Node:
    name: str
    cpus: int = 16
    memory: int = 64000
    gpus: dict = field(default_factory=dict)  # Counts by GRES type; "" for no type.
    tags: tuple = ()
    threads: int = 1


def from_site_file(path, most_of_a_kind=None):
    """A site's Slurm nodes and partition lines. Slurm is told only GRES types and tags."""
    site = tomllib.loads(Path(path).read_text())
    nodes = []
    for group in site["node"]:
        if group.get("login") or "slurm" not in group.get("access", ["slurm"]):
            continue
        gpus = {
            gpu.get("type", gpu["model"].split("-")[0]): gpu.get("count", 1)
            for gpu in group.get("gpus", [])
        }
        for name in expand(group["names"])[:most_of_a_kind]:
            memory = int(group["memory"].removesuffix("M"))
            tags = tuple(group.get("tags", []))
            if site.get("gpu_tags"):
                tags += ("GPU_ANY", "GPU_FP:FP32", *VACC_TAGS[group["gpus"][0]["model"]].split())
            nodes.append(
                Node(name, group["cpus"], memory, gpus, tags, group.get("threads_per_core", 1))
            )
    partitions = []
    for entry in site["partition"]:
        wanted = expand(entry["nodes"])
        names = [node.name for node in nodes if node.name in wanted or wanted == ["ALL"]]
        partitions.append(
            f"PartitionName={entry['name']} Nodes={','.join(names)} MaxTime={entry['max_time']}"
            f" Default={'YES' if entry.get('default') else 'NO'}"
            f" State={entry.get('state', 'up').upper()}"
            f" AllowAccounts={','.join(entry.get('accounts', ['ALL']))}"
        )
    return nodes, partitions


def free_ports():
    """Below the range that outgoing connections draw from, which could take one meanwhile."""
    for port in range(15000 + os.getpid() % 100 * 100, 32000):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        yield port


PORTS = free_ports()


class Lab:
    def __init__(self, nodes, partitions, accounting=False, name="lab", **settings):
        self.name = name
        self.nodes = {node.name: node for node in nodes}
        self.folder = Path(tempfile.mkdtemp(prefix="hetq-lab-"))
        self.folder.chmod(0o755)
        self.conf = self.folder / "slurm.conf"
        self.env = {"SLURM_CONF": str(self.conf), "PATH": SYSTEM_PATH}
        self.daemons = []
        self.ready = False
        self.partitions = partitions
        self.accounting = accounting
        self.settings = settings

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        self.ready = True
        return self

    def __exit__(self, *_):
        try:
            if self.ready:
                self.clear()
        finally:
            for daemon in self.daemons:
                daemon.kill()
            for daemon in self.daemons:
                daemon.wait()
            shutil.rmtree(self.folder)

    def run(self, *argv, check=True, **options):
        for daemon in self.daemons if check else []:
            log = self.folder / f"{daemon.args[0]}.out"
            assert daemon.poll() is None, f"{daemon.args} exited: {log.read_text()[-1000:]}"
        done = subprocess.run(
            argv, env=self.env, capture_output=True, text=True, timeout=120, **options
        )
        assert not check or done.returncode == 0, f"{argv}: {done.stderr}"
        return done

    def clear(self):
        """Cancels every job, and waits until the nodes are free."""

        def emptied():
            jobs = set(self.run("squeue", "-a", "-h", "-o", "%F").stdout.split())
            return not jobs or not self.run("scancel", "-Q", *jobs, check=False)

        wait_for(emptied, "the queue to empty")

    def job(self, job_id):
        """scontrol's fields. `gres` has, for each node, the GPU types and counts that it gave."""
        text = self.run("scontrol", "-d", "-o", "show", "job", str(job_id)).stdout
        fields = dict(reversed(re.findall(r"(\S+?)=(\S*)", text)))
        fields["gres"] = {}
        for hosts, gres in re.findall(r" Nodes=(\S+) CPU_IDs=\S+ Mem=\S+ GRES=(\S*)", text):
            given = {kind: int(n) for kind, n in re.findall(r"gpu:(?:([^:(]+):)?(\d+)\(", gres)}
            for host in self.run("scontrol", "show", "hostnames", hosts).stdout.split():
                fields["gres"][host] = {kind: n for kind, n in given.items() if n}
        return fields

    def started(self, job_id):
        """The job's fields, once it runs. It must run long enough to be seen."""
        return wait_for(
            lambda: (job := self.job(job_id))["JobState"] == "RUNNING" and job, f"job {job_id}"
        )

    def reconfigure(self, **settings):
        self.settings.update(settings)
        self._write_conf()
        self.run("scontrol", "reconfigure")

    def _spawn(self, *argv):
        with open(self.folder / f"{argv[0]}.out", "a") as log:
            self.daemons.append(
                subprocess.Popen(
                    argv, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )
            )

    def _start(self):
        self.ports = {name: next(PORTS) for name in ["ctld", "dbd", "sql", *self.nodes]}
        self._write_conf()
        self.version = int(re.search(r"\d+", self.run("sinfo", "--version").stdout)[0])
        if self.version >= 24:  # Its slurmd otherwise wants a systemd scope of its own.
            (self.folder / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
        key = self.folder / "munge.key"
        key.write_bytes(secrets.token_bytes(64))
        key.chmod(0o400)
        self._spawn(
            "munged",
            "--foreground",
            "--force",
            f"--key-file={key}",
            *(
                f"--{name}={self.folder}/munge.{name}"
                for name in ("socket", "seed-file", "pid-file")
            ),
        )
        wait_for((self.folder / "munge.socket").exists, "munged")
        if self.accounting:
            self._start_accounting()
        (self.folder / "state").mkdir()
        self._start_slurm()

    def restart(self):
        """Of slurmctld and each slurmd, on the files as they are now."""
        for daemon in [each for each in self.daemons if each.args[0] in ("slurmctld", "slurmd")]:
            daemon.kill()
            daemon.wait()
            self.daemons.remove(daemon)
        self._start_slurm()

    def _start_slurm(self):
        self._spawn("slurmctld", "-D", "-i")
        wait_for(lambda: self._listening("ctld"), "slurmctld")
        for name in self.nodes:
            (self.folder / "spool" / name).mkdir(parents=True, exist_ok=True)
            self._spawn("slurmd", "-D", "-N", name)
        wait_for(self._registered, "the nodes to register")

    def _registered(self):
        return set(self.run("sinfo", "-ah", "-o%T", "-n", ",".join(self.nodes)).stdout.split()) == {
            "idle"
        }

    def _listening(self, service):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.ports[service])) == 0

    def _start_accounting(self):
        server = ["--no-defaults", f"--user={getpass.getuser()}", f"--datadir={self.folder}/sql"]
        self.run("mariadb-install-db", *server, "--skip-test-db")
        password = secrets.token_hex(12)
        self._write_private(
            "users.sql", f"GRANT ALL ON *.* TO lab@'127.0.0.1' IDENTIFIED BY '{password}';\n"
        )
        self._spawn(
            "mariadbd",
            *server,
            "--skip-name-resolve",
            "--bind-address=127.0.0.1",
            f"--port={self.ports['sql']}",
            f"--socket={self.folder}/sql.socket",
            f"--init-file={self.folder}/users.sql",
        )
        log = self.folder / "mariadbd.out"
        wait_for(lambda: "ready for connections" in log.read_text(), "MariaDB")
        settings = {
            "AuthInfo": f"socket={self.folder}/munge.socket",
            "CommunicationParameters": "NoInAddrAny",
            "DbdAddr": "127.0.0.1",
            "DbdHost": "localhost",
            "DbdPort": self.ports["dbd"],
            "PidFile": self.folder / "slurmdbd.pid",
            "SlurmUser": getpass.getuser(),
            "StorageHost": "127.0.0.1",
            "StoragePass": password,
            "StoragePort": self.ports["sql"],
            "StorageType": "accounting_storage/mysql",
            "StorageUser": "lab",
        }
        self._write_private("slurmdbd.conf", "".join(f"{k}={v}\n" for k, v in settings.items()))
        self._spawn("slurmdbd", "-D")
        wait_for(lambda: self._listening("dbd"), "slurmdbd")
        self.run("sacctmgr", "-i", "add", "cluster", self.name)

    def _write_private(self, name, text):
        (self.folder / name).touch(0o600)
        (self.folder / name).write_text(text)

    def _write_conf(self):
        settings = {
            "AuthInfo": f"socket={self.folder}/munge.socket",
            "ClusterName": self.name,
            "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
            "DefMemPerCPU": 1000,
            "EnforcePartLimits": "ALL",
            "GresTypes": "gpu",
            "KillWait": 1,
            "MailProg": "/bin/true",
            "MinJobAge": 3600,
            "ProctrackType": "proctrack/linuxproc",
            "ReturnToService": 2,
            "SchedulerParameters": "batch_sched_delay=0,sched_interval=1,bf_interval=1,"
            "bf_max_job_test=1000,sched_min_interval=0",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_Core_Memory",
            "SlurmUser": getpass.getuser(),
            "SlurmctldHost": f"{socket.gethostname().partition('.')[0]}(127.0.0.1)",
            "SlurmctldPidFile": self.folder / "slurmctld.pid",
            "SlurmctldPort": self.ports["ctld"],
            "SlurmdParameters": "config_overrides",
            "SlurmdPidFile": self.folder / "slurmd-%n.pid",
            "SlurmdSpoolDir": self.folder / "spool/%n",
            "SlurmdUser": getpass.getuser(),
            "StateSaveLocation": self.folder / "state",
            "TaskPlugin": "task/none",
        }
        if self.accounting:
            settings |= {
                "AccountingStorageHost": "127.0.0.1",
                "AccountingStoragePass": self.folder / "munge.socket",
                "AccountingStoragePort": self.ports["dbd"],
                "AccountingStorageTRES": "gres/gpu",
                "AccountingStorageType": "accounting_storage/slurmdbd",
            }
        lines = [f"{key}={value}" for key, value in (settings | self.settings).items()]
        self._describe_nodes(lines)

    def _describe_nodes(self, lines):
        devices = []
        for node in self.nodes.values():
            lines.append(self._node_line(node))
            kinds = [kind for kind, count in node.gpus.items() for _ in range(count)]
            for index, kind in enumerate(kinds):
                stand_in = self.folder / f"stand-in-gpu{index}"
                if not stand_in.is_symlink():
                    stand_in.symlink_to("/dev/null")
                typed = f" Type={kind}" if kind else ""
                devices.append(f"NodeName={node.name} Name=gpu{typed} File={stand_in}")
        self.conf.write_text("\n".join([*lines, *self.partitions, ""]))
        (self.folder / "gres.conf").write_text("\n".join([*devices, ""]))

    def _node_line(self, node):
        line = (
            f"NodeName={node.name} NodeAddr=127.0.0.1 NodeHostname={node.name}"
            f" Port={self.ports[node.name]} RealMemory={node.memory} Sockets=1"
            f" CoresPerSocket={node.cpus // node.threads} ThreadsPerCore={node.threads}"
        )
        gres = [f"gpu:{kind}:{n}" if kind else f"gpu:{n}" for kind, n in node.gpus.items()]
        if gres:
            line += f" Gres={','.join(gres)}"
        return line + (f" Features={','.join(node.tags)}" if node.tags else "")
