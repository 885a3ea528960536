"""Hosts that are reached by ssh: each a real sshd on loopback."""

import contextlib
import os
import shutil
import socket
import subprocess

from slurm_lab import PORTS, wait_for

SSHD = """ListenAddress 127.0.0.1:{port}
HostKey {folder}/key
AuthorizedKeysFile {folder}/key.pub
PidFile none
StrictModes no
PasswordAuthentication no
SetEnv {variables}
# The account's own start-up files would choose another PATH.
ForceCommand PATH={path} sh -c "$SSH_ORIGINAL_COMMAND"
"""
SSH = """IdentityFile {folder}/key
UserKnownHostsFile /dev/null
StrictHostKeyChecking no
LogLevel ERROR
HostName 127.0.0.1
"""


@contextlib.contextmanager
def sshd(folder, name, env):
    port = next(PORTS)
    variables = " ".join(f"{key}={value}" for key, value in env.items() if key != "PATH")
    config = folder / f"{name}.conf"
    config.write_text(SSHD.format(port=port, folder=folder, variables=variables, path=env["PATH"]))
    with open(folder / "ssh.conf", "a") as hosts:
        hosts.write(f"Host {name}\n  Port {port}\n")
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", config]) as server:

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_for(listening, "sshd")
        try:
            yield
        finally:
            server.terminate()


def set_up_client(folder):
    """Makes a key, and folder/bin/ssh, which knows the hosts that sshd() starts, and "dead"."""
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    subprocess.run(
        ["ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", folder / "key"], check=True
    )
    (folder / "ssh.conf").write_text(
        SSH.format(folder=folder) + f"Host dead\n  Port {next(PORTS)}\n"
    )
    (client := folder / "bin/ssh").parent.mkdir()
    client.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/ssh.conf "$@"\n')
    client.chmod(0o755)
