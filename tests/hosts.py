"""Test hosts: network namespaces, each with a host name and an /etc/hosts of its own."""

import contextlib
import os
import shutil

import pytest
from harness import can_unshare, in_background, run, wait_for

ENTER = 'mount --bind "$0" /etc/hosts && hostname "$1" && shift && exec "$@"'


class Hosts:
    def __init__(self, holder, folder):
        user = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        self.enter = ["nsenter", "--target", holder.pid, *user, "--mount", "ip", "netns", "exec"]
        self.folder = folder

    def on(self, host, *command, name=None):
        hosts = self.folder / f"hosts-{host}"
        return [
            *self.enter,
            host,
            "unshare",
            "--uts",
            "sh",
            "-c",
            ENTER,
            hosts,
            name or host,
            *command,
        ]

    def sent(self, net):
        return int(run(self.on("b", "cat", f"/sys/class/net/{net}/statistics/tx_bytes")).stdout)


@contextlib.contextmanager
def start_hosts(setup, folder, monkeypatch):
    """The script `setup` makes the namespaces, and $0/hosts-NAME for each."""
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
    unshare = can_unshare("--net", "--mount")
    probe = "ip link add type veth && ip link add type bridge"
    if not unshare or not shutil.which("ip") or run([*unshare, "sh", "-c", probe]).returncode:
        pytest.skip("needs iproute2, and a system that allows network namespaces, veth and bridges")
    script = f"set -e\nmount -t tmpfs none /run\n{setup}\ntouch $0/ready\nexec sleep 10000"
    with in_background([*unshare, "sh", "-c", script, folder]) as holder:
        wait_for((folder / "ready").exists)
        yield Hosts(holder, folder)
