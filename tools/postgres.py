"""PostgreSQL servers on loopback, from conda-forge, for the benchmarks to compare with."""

import contextlib
import functools
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from local_cluster import ROOT, ProcessError, reserve_address, wait_until

# PostgreSQL will not run as root. In this namespace it has another number, and the same files.
_AS_USER = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []


class Server(NamedTuple):
    address: str
    pid: int


@functools.cache
def program(name: str) -> Path:
    folder = subprocess.check_output(
        ["bash", "-c", "source scripts/toolchain.sh && environment_of tools/postgres.yml"],
        cwd=ROOT, text=True)
    if not (path := Path(folder.strip()) / "bin" / name).exists():
        raise ProcessError("PostgreSQL is missing: run scripts/install postgres")
    return path


def client(name: str, address: str) -> list[str]:
    """The start of a command that connects to that server."""
    host, port = address.split(":")
    return [str(program(name)), f"--host={host}", f"--port={port}", "--username=postgres"]


def sql(address: str, statement: str) -> str:
    command = [*client("psql", address), "--no-psqlrc", "--quiet", "--tuples-only", "--no-align"]
    return subprocess.check_output([*command, "--command", statement], text=True).strip()


def make_primary(data: Path) -> None:
    subprocess.run([*_AS_USER, program("initdb"), "--username=postgres", "--auth=trust",
                    "--locale=C", data], stdout=subprocess.DEVNULL, check=True)


def make_standby(data: Path, primary: Server) -> None:
    subprocess.run([*client("pg_basebackup", primary.address), f"--pgdata={data}",
                    "--checkpoint=fast", "--write-recovery-conf", "--create-slot",
                    f"--slot={data.name}"], check=True)


@contextlib.contextmanager
def serve(
    data: Path, settings: Mapping[str, object], launcher: Sequence[str] = ()
) -> Iterator[Server]:
    address = reserve_address()
    host, port = address.split(":")
    settings = {"listen_addresses": host, "port": port, "unix_socket_directories": "",
                "dynamic_shared_memory_type": "sysv", **settings}
    flags = [f"--{name}={value}" for name, value in settings.items()]
    log = data.with_suffix(".log")
    with log.open("w") as errors, subprocess.Popen(
        [*launcher, *_AS_USER, program("postgres"), "-D", data, *flags], stderr=errors
    ) as process:
        try:
            wait_until(lambda: "ready to accept" in log.read_text() or process.poll() is not None,
                       "PostgreSQL")
            if process.poll() is not None:
                raise ProcessError(f"PostgreSQL would not start:\n{log.read_text()}")
            yield Server(address, process.pid)
        finally:
            process.send_signal(signal.SIGQUIT)  # Its data is not wanted, so no checkpoint is.
