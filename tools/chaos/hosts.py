"""Hosts on one machine: a network namespace and a small disk each, joined by a bridge."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from local_cluster import Host, ProcessError, Server

# The range that is set aside for testing networks. The sandbox has no route to any other.
_SUBNET = "198.18"
_OUTSIDE = "CHAOS_OUTSIDE_NAMESPACES"
_DISK_BYTES = 1 << 30


def enter_sandbox() -> None:
    """Runs this program again in new network, mount and process namespaces, unless it is there.

    Links, rules, mounts and servers then exist only for it, and vanish however it ends.
    """
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    namespaces = " ".join(os.readlink(f"/proc/self/ns/{kind}") for kind in ("net", "mnt"))
    if os.environ.setdefault(_OUTSIDE, namespaces) == namespaces:
        for tool in ("unshare", "nsenter", "mount", "ip", "nft"):
            if not shutil.which(tool):
                sys.exit(f"{tool} is missing; run scripts/install chaos")
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        os.execvp("unshare", [
            "unshare", *as_root, "--net", "--mount", "--pid", "--mount-proc", "--kill-child",
            sys.executable, *sys.orig_argv[1:],
        ])
    # The first process of a namespace gets only the signals that it handles.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _system(*command: object, stdin: str = "") -> None:
    result = subprocess.run([*map(str, command)], input=stdin, capture_output=True, text=True)
    if result.returncode != 0:
        raise ProcessError(f"{' '.join(result.args)} failed: {result.stderr.strip()}")


class IsolatedHost(Host):
    """Its disk is a tmpfs, or with `small_disk` off the folder that it is given."""

    flags = ("--insecure",)

    def __init__(self, folder: Path, number: int, small_disk: bool) -> None:
        super().__init__(folder / "data")
        self.name = folder.name
        self.ip = f"{_SUBNET}.{number >> 8}.{number & 255}"
        self.launcher = ("nsenter", f"--net=/run/netns/{self.name}")
        self._disk = folder
        self._ports = itertools.count(7001)
        folder.mkdir()
        if small_disk:
            _system("mount", "-t", "tmpfs", "-o", f"size={_DISK_BYTES}", "tmpfs", folder)
        _system("ip", "-batch", "-", stdin=f"""
            netns add {self.name}
            link add {self.name} type veth peer name eth0 netns {self.name}
            link set {self.name} master hub up
        """)
        _system(*self.launcher, "ip", "-batch", "-", stdin=f"""
            address add {self.ip}/16 dev eth0
            link set eth0 up
            link set lo up
        """)

    def new_address(self) -> str:
        return f"{self.ip}:{next(self._ports)}"

    @contextlib.contextmanager
    def dropping(self, senders: Sequence["IsolatedHost"], percent: int = 100) -> Iterator[None]:
        """Drops packets as they arrive, so that their senders are told nothing."""
        table = f"fault{next(self._ports)}"
        addresses = ", ".join(sender.ip for sender in senders)
        chance = f"numgen random mod 100 < {percent}" if percent < 100 else ""
        _system(*self.launcher, "nft", "-f", "-", stdin=f"""
            add table ip {table}
            add chain ip {table} input {{ type filter hook input priority 0; }}
            add rule ip {table} input ip saddr {{ {addresses} }} {chance} drop
        """)
        try:
            yield
        finally:
            _system(*self.launcher, "nft", "delete", "table", "ip", table)

    @contextlib.contextmanager
    def disk_filled(self, share_left: float) -> Iterator[None]:
        """Another program takes the disk's free space, but for this share of its size."""
        assert self._disk.is_mount(), "only a small disk of its own may be filled"
        filler = self._disk / "filler"
        with filler.open("wb", buffering=0) as file:
            left = int(share_left * _DISK_BYTES)
            # In steps, as the node takes and frees space meanwhile.
            while (excess := shutil.disk_usage(self._disk).free - left) > 0:
                with contextlib.suppress(OSError):
                    os.posix_fallocate(file.fileno(), filler.stat().st_size, min(excess, 64 << 20))
        try:
            yield
        finally:
            filler.unlink()

    def discard_disk(self) -> None:
        _system("umount", "--lazy", self._disk)


class Network:
    """The bridge, which this process is on too: no fault comes between it and a host."""

    def __init__(self, small_disks: bool) -> None:
        assert os.getpid() == 1 and _OUTSIDE in os.environ, "call enter_sandbox() first"
        self._small_disks = small_disks
        self._hosts: dict[str, IsolatedHost] = {}
        _system("mount", "-t", "tmpfs", "tmpfs", "/run")
        _system("ip", "-batch", "-", stdin=f"""
            link set lo up
            link add hub address 02:00:00:00:00:01 type bridge
            address add {_SUBNET}.0.1/16 dev hub
            link set hub up
        """)

    def add_host(self, folder: Path) -> IsolatedHost:
        host = IsolatedHost(folder, len(self._hosts) + 2, self._small_disks)
        self._hosts[host.name] = host
        return host

    def host(self, server: Server) -> IsolatedHost:
        return self._hosts[server.log.stem]

    @contextlib.contextmanager
    def blocked(
        self, senders: Sequence[Server], receivers: Sequence[Server], percent: int = 100
    ) -> Iterator[None]:
        """Loses packets in one direction."""
        with contextlib.ExitStack() as rules:
            for receiver in receivers:
                hosts = [self.host(sender) for sender in senders]
                rules.enter_context(self.host(receiver).dropping(hosts, percent))
            yield

    @contextlib.contextmanager
    def split(
        self, side: Sequence[Server], others: Sequence[Server], percent: int = 100
    ) -> Iterator[None]:
        """Loses packets in both directions."""
        with self.blocked(side, others, percent), self.blocked(others, side, percent):
            yield
