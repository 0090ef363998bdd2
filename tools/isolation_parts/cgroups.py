"""Caps on the CPU and the memory of servers. They need root."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from local_cluster import Server

ROOT = Path("/sys/fs/cgroup")
VERSION_2 = (ROOT / "cgroup.controllers").exists()


@contextlib.contextmanager
def _confined(server: Server, controller: str, settings: dict[str, object]) -> Iterator[None]:
    parent = ROOT if VERSION_2 else ROOT / controller
    group = parent / f"roundel-isolation-{os.getpid()}-{server.log.stem}"
    group.mkdir()
    try:
        for name, value in settings.items():
            (group / name).write_text(str(value))
        (group / "cgroup.procs").write_text(str(server.pid))
        yield
    finally:
        for pid in (group / "cgroup.procs").read_text().split():
            (parent / "cgroup.procs").write_text(pid)
        group.rmdir()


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
    left = limit - server.peak_bytes()
    return _confined(server, "memory", (
        {"memory.max": left, "memory.swap.max": 0} if VERSION_2
        else {"memory.limit_in_bytes": left, "memory.swappiness": 0}
    ))
