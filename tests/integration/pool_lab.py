"""Real Slurm with COSMA's dine2 as dynamic nodes, on a mock fabric. The GPUs are stand-in files.

The pool's host command, and a wrapper around scontrol, ask this process, which so sees each step of
the composer and can make it fail.
"""

import json
import socketserver
import subprocess
import threading
from pathlib import Path

from generated_lab import stand_in_devices
from redfish_mock import RedfishMock
from slurm_lab import PORTS, Lab, expand

HOSTS = expand("gc[001-008]")
SITE = """version = 1
[[pool]]
name = "cerio"
gpus = 8
move_time = "0:01"
return_after = "{return_after}"
timeout = "0:20"
redfish = "{fabric.url}"
credentials = "{fabric.credentials}"
ca_file = "{fabric.certificate}"
host_command = ["{folder}/bin/host"]

[[node]]
names = "gc[001-008]"
arch = "x86_64"
cpus = 64
memory = "2000000M"
gpus = [{{ model = "a30", pool = "cerio" }}]

[[partition]]
name = "dine2"
nodes = "ALL"
default = true
max_time = "3-00:00:00"
"""
RELAY = """#!/usr/bin/python3 -IS
import json, socket, sys
with socket.socket(socket.AF_UNIX) as lab:
    lab.connect("{folder}/steps")
    text = sys.stdin.read() if sys.argv[1] == "register" else ""
    lab.sendall(json.dumps([sys.argv[1:], text]).encode() + b"\\n")
    status, out, err = json.loads(lab.makefile().readline())
print(out, end="")
print(err, end="", file=sys.stderr)
sys.exit(status)
"""
SCONTROL = """#!/bin/sh
case $1 in update|delete|create) exec {folder}/bin/host scontrol "$@";; esac
PATH=${{PATH#*:}} exec scontrol "$@"
"""


class Relay(socketserver.StreamRequestHandler):
    def handle(self):
        answer = self.server.lab.serve(*json.loads(self.rfile.readline()))
        self.wfile.write(json.dumps(answer).encode() + b"\n")


class PoolLab(Lab):
    def __init__(self, program):
        settings = {"MaxNodeCount": 32, "TreeWidth": 65533, "JobSubmitPlugins": "lua"}
        super().__init__([], [], SlurmdPort=next(PORTS), **settings)
        self.program, self.slurmds, self.harm = program, {}, []
        self.step = lambda name, act: act()
        self.fabric = RedfishMock(self.folder, HOSTS, list(HOSTS))
        self.fabric.step = lambda name, act: self.step(name, act)
        self.fabric.check = self.check_released
        (self.folder / "bin").mkdir()
        for name, text in (("host", RELAY), ("scontrol", SCONTROL)):
            (self.folder / "bin" / name).write_text(text.format(folder=self.folder))
            (self.folder / "bin" / name).chmod(0o755)
        source = Path(__file__).with_name("own_address.c")
        subprocess.run(
            ["gcc", "-shared", "-fPIC", source, "-o", self.folder / "own.so"], check=True
        )
        self.relay = socketserver.UnixStreamServer(str(self.folder / "steps"), Relay)
        self.relay.lab = self
        self.relay.handle_error = lambda *_: None
        threading.Thread(target=self.relay.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        try:
            if self.ready:
                self.clear()
        finally:
            self.ready = False
            self.relay.shutdown()
            self.fabric.close()
            self.daemons += self.slurmds.values()
            super().__exit__()

    def write_site(self, return_after="10:00"):
        text = SITE.format(fabric=self.fabric, folder=self.folder, return_after=return_after)
        (self.folder / "hetq.toml").write_text(text)
        return text

    def shown(self):
        """Each host's GPUs, state and reason, in Slurm."""
        lines = self.run("sinfo", "-N", "-h", "-o", "%N|%G|%T|%E").stdout.splitlines()
        rows = [line.split("|") for line in lines if line.startswith("gc")]
        return {n: (int(g.split(":")[-1].replace("(null)", "0")), s, r) for n, g, s, r in rows}

    def check_released(self, host):
        if host in self.slurmds:
            self.harm.append(f"a GPU of {host} moved under its slurmd")

    def serve(self, words, text):
        outcome = []

        def act():
            if words[0] == "scontrol":
                done = self.run(*words, check=False)
                outcome.extend([done.returncode, done.stdout, done.stderr])
            else:
                outcome.extend([0, getattr(self, f"host_{words[0]}")(*words[1:], text) or "", ""])
            return ""

        name = " ".join(words[1:4] if words[0] == "scontrol" else words[:2])
        return outcome if self.step(name, act) is not None else [1, "", "an injected error"]

    def host_count(self, host, _):
        return str(self.fabric.layout()[host])

    def host_release(self, host, _):
        if self.run("squeue", "-h", "-t", "R,CG", "-w", host, check=False).stdout:
            self.harm.append(f"{host} was released under a job")
        if slurmd := self.slurmds.pop(host, None):
            slurmd.kill()
            slurmd.wait()

    def host_register(self, host, conf, gres):
        if host in self.slurmds:
            self.harm.append(f"{host} was registered twice")
        gres_file = self.folder / "pool.new"
        gres_file.write_text(gres)
        stand_in_devices(gres_file, self.folder)
        gres_file.rename(self.folder / "hetq-pool-cerio.conf")
        (self.folder / "spool" / host).mkdir(parents=True, exist_ok=True)
        own = {"LD_PRELOAD": self.folder / "own.so", "OWN_ADDRESS": f"127.0.1.{int(host[2:])}"}
        with open(self.folder / "slurmd.out", "a") as log:
            argv = ["slurmd", "-D", "-Z", "-N", host, "--conf", conf]
            self.slurmds[host] = subprocess.Popen(argv, env=self.env | own, stdout=log, stderr=log)

    def _describe_nodes(self, lines):
        (self.folder / "site.toml").write_text(self.write_site())
        argv = ["site", "slurm-conf", self.folder / "site.toml", "-o", self.folder, "--yes"]
        subprocess.run([self.program, *argv], check=True, capture_output=True)
        includes = ["Include hetq-nodes.conf", "Include hetq-partitions.conf", ""]
        self.conf.write_text("\n".join(lines + includes))
        (self.folder / "gres.conf").write_text("Include hetq-gres.conf\n")

    def _registered(self):
        return True
