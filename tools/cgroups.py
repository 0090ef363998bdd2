"""Caps on the CPU and the memory of servers. They need root."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from local_cluster import Server

ROOT = Path("/sys/fs/cgroup")
VERSION_2 = (ROOT / "cgroup.controllers").exists()


def _parent(controller: str) -> Path:
    """Our own group, so that its limits still hold. Version 2 lets only the root have both
    processes and groups."""
    if VERSION_2:
        return ROOT
    [own] = re.findall(rf"[:,]{controller}(?:,[^:]*)?:/(.*)", Path("/proc/self/cgroup").read_text())
    return ROOT / controller / str(own)


@contextlib.contextmanager
def _group(name: str, controller: str, settings: dict[str, object]) -> Iterator[Path]:
    """Gives the file to which a process's id is written to move it in."""
    group = _parent(controller) / f"roundel-{os.getpid()}-{name}"
    group.mkdir()
    try:
        for setting, value in settings.items():
            (group / setting).write_text(str(value))
        yield group / "cgroup.procs"
    finally:
        for pid in (group / "cgroup.procs").read_text().split():
            (group.parent / "cgroup.procs").write_text(pid)
        group.rmdir()


@contextlib.contextmanager
def _confined(server: Server, controller: str, settings: dict[str, object]) -> Iterator[None]:
    with _group(server.log.stem, controller, settings) as members:
        members.write_text(str(server.pid))
        yield


def _memory_limit(limit: int) -> dict[str, object]:
    return ({"memory.max": limit, "memory.swap.max": 0} if VERSION_2
            else {"memory.limit_in_bytes": limit, "memory.swappiness": 0})


def cpu_cap(server: Server, cores: float) -> contextlib.AbstractContextManager[None]:
    """In short periods, so that it is slow and not stopped. The kernel's least quota is 1 ms."""
    quota = max(round(cores * 10_000), 1000)
    period_us = round(quota / cores)
    return _confined(server, "cpu", (
        {"cpu.max": f"{quota} {period_us}"} if VERSION_2
        else {"cpu.cfs_period_us": period_us, "cpu.cfs_quota_us": quota}
    ))


def memory_cap(server: Server, limit: int) -> contextlib.AbstractContextManager[None]:
    """What the server has resident already is not charged to the group, so it comes off."""
    return _confined(server, "memory", _memory_limit(limit - server.peak_bytes()))


@contextlib.contextmanager
def memory_launcher(name: str, limit: int) -> Iterator[list[str]]:
    """Starts a command under the limit, which also covers its children and its page cache."""
    with _group(name, "memory", _memory_limit(limit)) as members:
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(members)]
