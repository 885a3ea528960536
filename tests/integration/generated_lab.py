"""Real Slurm that runs on what `hetq site slurm-conf` generates, with the submit hook."""

import re
import subprocess
import tomllib

from slurm_lab import PORTS, Lab, Node, expand


def stand_in_devices(gres_conf, folder):
    """Moves the device files from /dev into the folder, where they are links to /dev/null."""
    text = gres_conf.read_text().replace("=/dev/", f"={folder}/dev/")
    gres_conf.write_text(text)
    for files in re.findall(r"File=(\S+)", text):
        for file in expand(files):
            stand_in = folder / file
            stand_in.parent.mkdir(parents=True, exist_ok=True)
            if not stand_in.is_symlink():
                stand_in.symlink_to("/dev/null")


class GeneratedLab(Lab):
    """The first `each` nodes of every entry get a slurmd. `site` has every node on loopback."""

    def __init__(self, program, site_text, each=1, **options):
        self.program, self.site_text = program, site_text
        entries = [
            expand(entry["names"])
            for entry in tomllib.loads(site_text)["node"]
            if not entry.get("login") and "slurm" in entry.get("access", ["slurm"])
        ]
        nodes = [Node(name) for names in entries for name in names[:each]]
        options |= {"JobSubmitPlugins": "lua", "TopologyPlugin": "topology/tree"}
        super().__init__(nodes, [], **options)
        self.site = self.folder / "site.toml"

    def errors(self):
        logs = (self.folder / f"{name}.out" for name in ("slurmctld", "slurmd"))
        lines = [line for log in logs for line in log.read_text().splitlines()]
        return [line for line in lines if re.search("error|fatal|warning", line, re.I)]

    def generate(self):
        argv = [self.program, "site", "slurm-conf", self.site, "-o", self.folder, "--yes"]
        subprocess.run(argv, check=True, capture_output=True)
        stand_in_devices(self.folder / "hetq-gres.conf", self.folder)

    def _describe_nodes(self, lines):
        def on_loopback(entry):
            ports = [self.ports.get(name, self.nowhere) for name in expand(entry[1])]
            return f'{entry[0]}\nslurm = "NodeAddr=127.0.0.1 Port={",".join(map(str, ports))}"'

        self.nowhere = next(PORTS)
        self.site.write_text(re.sub(r'names = "(.*)"', on_loopback, self.site_text))
        self.generate()
        includes = ["Include hetq-nodes.conf", "Include hetq-partitions.conf", ""]
        self.conf.write_text("\n".join(lines + includes))
        for name in ("gres", "topology"):
            (self.folder / f"{name}.conf").write_text(f"Include hetq-{name}.conf\n")

    def _registered(self):
        if not self.nodes:
            return True
        shown = self.run("scontrol", "-o", "show", "node", ",".join(self.nodes)).stdout
        return "SlurmdStartTime=None" not in shown
