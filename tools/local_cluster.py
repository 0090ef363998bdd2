"""Real Roundel processes on loopback, for the system tests and the benchmarks.

    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        run("table", "list", "--endpoint", cluster.routers[0].address)

The binary is `roundel` in $ROUNDEL_BUILD_DIR, by default build/. $ROUNDEL_THREADS sets the loops
of every server that is not given --threads.
"""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypedDict, TypeVar, cast

ROOT = Path(__file__).resolve().parent.parent
BUILD_DIR = ROOT / os.environ.get("ROUNDEL_BUILD_DIR", "build")
BINARY = BUILD_DIR / "roundel"

# Seconds. It is reached only by a failure, so it allows for a sanitized build on a busy machine.
PATIENCE = 120.0

_SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: ")
_READY_LINE = re.compile(r"^roundel \w+ is ready on ([^\s,]+).*\n", re.MULTILINE)
_HTTP_ADDRESS = re.compile(r"DynamoDB on https?://([^\s,]+)")
_METRICS_URL = re.compile(r"metrics on (http://\S+)")
_SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)", re.MULTILINE)
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')

# A router with --jobs must not find the developer's key for S3.
_NO_AWS_KEY = {
    "AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_PROFILE": "",
    "AWS_DEFAULT_PROFILE": "", "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}

T = TypeVar("T")


class NodeStatus(TypedDict):
    id: str
    address: str
    zone: str
    state: str
    replicas: int
    leaders: int
    disk_full: bool
    encryption_keys: list[str]
    unencrypted_bytes: int


class PartitionStatus(TypedDict):
    id: int
    first_token: str
    last_token: str
    bytes: int
    units_per_second: int
    parent: int


class Status(TypedDict):
    nodes: list[NodeStatus]
    partitions: int
    under_replicated: int
    unavailable: int
    catalog_available: bool
    balanced: bool


class ProcessError(Exception):
    """A process crashed, hung or drew a sanitizer's report."""


# What a script reports in a line, where a traceback would add nothing.
FAILURES = (ProcessError, OSError, subprocess.TimeoutExpired)


def wait_until(probe: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Calls `probe` until it returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return result


def is_sanitized() -> bool:
    return b"__asan_init" in BINARY.read_bytes()


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Ours, without the variables that `roundel` would take for flags."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("ROUNDEL_")}
    return inherited | dict(extra or {})


def run(
    *arguments: object,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    check: bool = True,
    binary: Path = BINARY,
) -> subprocess.CompletedProcess[str]:
    """Runs a command of `roundel` to its end. Without `check` it may fail, but never crash."""
    result = subprocess.run(
        [binary, *map(str, arguments)],
        input=stdin,
        env=environment(env),
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=PATIENCE,
    )
    crashed = result.returncode < 0 or _SANITIZER_REPORT.search(result.stderr)
    if crashed or (check and result.returncode != 0):
        said = result.stdout[-2000:] + result.stderr
        raise ProcessError(f"{result.args} exited with {result.returncode}:\n{said}")
    return result


def new_encryption_key(folder: Path) -> Path:
    run("encryption", "new-key", folder / "data.key")
    return folder / "data.key"


def encryption_flags(folder: Path, encrypted: bool) -> tuple[object, ...]:
    """For nodes, with a new key in the folder."""
    return ("--encryption-key", new_encryption_key(folder)) if encrypted else ()


_reservations: list[socket.socket] = []


def reserve_address() -> str:
    """A loopback HOST:PORT that stays ours until we exit, even while its server is down.

    Linux gives a bound port to no outgoing connection and to nobody who asks for any free port.
    As this socket never listens, a server that names the port and sets SO_REUSEADDR can have it.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    _reservations.append(holder)
    return f"127.0.0.1:{holder.getsockname()[1]}"


class Server:
    """A long-running command of `roundel`, which prints to the file `log`.

    It can be started again after it ends. Leaving a `with` block stops it. A `launcher` is a
    command that replaces itself with the one that follows it, as `nsenter` does.
    """

    def __init__(
        self,
        log: Path,
        *arguments: object,
        env: Mapping[str, str] | None = None,
        launcher: Sequence[str] = (),
        binary: Path = BINARY,
    ) -> None:
        self.log = log
        self.binary = binary  # From its next start on.
        self.arguments = [str(argument) for argument in arguments]
        self.address = ""  # Known once it is ready.
        self.http_address = ""  # Likewise, if it has that door.
        threads = {k: v for k, v in os.environ.items() if k == "ROUNDEL_THREADS"}
        self._env = threads | environment(_NO_AWS_KEY | dict(env or {}))
        self._launcher = launcher
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        assert self._process, f"{self.log.stem} is not running"
        return self._process.pid

    def flag(self, name: str) -> str:
        return self.arguments[self.arguments.index(name) + 1]

    def set_flag(self, name: str, value: object) -> None:
        """Changes a flag that it was given, from its next start on."""
        self.arguments[self.arguments.index(name) + 1] = str(value)

    def set_variables(self, variables: Mapping[str, str]) -> Self:
        """Adds to its environment, from its next start on."""
        self._env.update(variables)
        return self

    def spawn(self) -> Self:
        """Starts it without waiting."""
        assert not self._process, f"{self.log.stem} is running already"
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                [*self._launcher, self.binary, *self.arguments],
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def wait_ready(self) -> Self:
        def ready_line() -> re.Match[str] | None:
            if self._process and self._process.poll() is not None:
                self._reap(expected=None)
            return _READY_LINE.search(self.output())

        line = wait_until(ready_line, f"the ready line in {self.log}")
        self.address = line[1]
        if http := _HTTP_ADDRESS.search(line[0]):
            self.http_address = http[1]
        return self

    def start(self) -> Self:
        return self.spawn().wait_ready()

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Signals it if it was started, and raises unless it then exits cleanly."""
        if self._process:
            self._process.send_signal(how)
            self._reap(expected=0)

    def kill(self) -> None:
        """Sends SIGKILL, and raises if it had died of something else."""
        assert self._process, f"{self.log.stem} is not running"
        self._process.kill()
        self._reap(expected=-signal.SIGKILL)

    def discard(self) -> None:
        """Sends SIGKILL if it was started, whatever has become of it."""
        if self._process:
            self._process.kill()
            self._reap(expected=self._process.wait())

    def restart(self) -> Self:
        self.stop()
        return self.start()

    def wait_exit(self, expected: int) -> str:
        """Waits for it to end by itself with the status `expected`, and returns its output."""
        self._reap(expected)
        return self.output()

    def poll(self) -> int | None:
        """Its exit status if it has ended since the last call, for the caller to judge."""
        status = self._process.poll() if self._process else None
        if status is not None:
            self._reap(expected=status)
        return status

    def output(self) -> str:
        """What it has printed since it was last started."""
        return self.log.read_bytes()[self._log_start:].decode(errors="replace")

    def metrics(self) -> str:
        """The Prometheus page of a server that was given --metrics."""
        url = _METRICS_URL.search(self.output())
        assert url, f"{self.log.stem} serves no metrics"
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with without_proxy.open(url[1], timeout=PATIENCE) as response:
            return str(response.read().decode())

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples called `name` that have these labels."""
        return sum(
            float(value)
            for sample, sample_labels, value in _SAMPLE.findall(self.metrics())
            if sample == name and labels.items() <= set(_LABEL.findall(sample_labels))
        )

    def peak_bytes(self) -> int:
        """The most memory that the process has had resident."""
        [kib] = re.findall(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{self.pid}/status").read_text())
        return int(kib) << 10

    def _reap(self, expected: int | None) -> None:
        process, self._process = self._process, None
        assert process, f"{self.log.stem} is not running"
        try:
            process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            raise ProcessError(f"{self.log.stem} would not exit:\n{self.output()}") from None
        if process.returncode != expected or _SANITIZER_REPORT.search(self.output()):
            raise ProcessError(
                f"{self.log.stem} exited with {process.returncode}:\n{self.output()}"
            )


def dev_server(folder: Path, *flags: object) -> Server:
    """A `roundel dev`, not yet started, with its data in folder/data."""
    return Server(
        folder / "dev.log", "dev", "--data-dir", folder / "data",
        "--grpc", reserve_address(), "--http", reserve_address(), "--metrics", "127.0.0.1:0",
        *flags, env={"ROUNDEL_CONSOLE": "127.0.0.1:0"},
    )


class Host:
    """Where one server runs. This one is on loopback; chaos/hosts.py has others."""

    launcher: Sequence[str] = ()
    flags: Sequence[str] = ()

    def __init__(self, folder: Path) -> None:
        self.data_dir = folder

    def new_address(self) -> str:
        return reserve_address()


class Cluster:
    """Three node processes, or one for each of the `zones`, and some routers, all with metrics.

    A `with` block starts and initialises them, and stops those still running at its end.
    """

    def __init__(
        self,
        folder: Path,
        routers: int = 2,
        node_flags: Sequence[object] = (),
        router_flags: Sequence[object] = (),
        init_flags: Sequence[object] = ("--partitions", 4, "--no-auto-split"),
        zones: Sequence[str] = ("", "", ""),
        make_host: Callable[[Path], Host] = Host,
        binary: Path = BINARY,
    ) -> None:
        self.binary = binary  # Of commands, and of servers that are added.
        self._folder = folder
        self._node_flags = node_flags
        self._router_flags = router_flags
        self._init_flags = init_flags
        self._make_host = make_host
        self.seeds = ""
        self.nodes: list[Server] = []
        self.routers: list[Server] = []
        self.data_dirs: list[Path] = []
        for zone in zones:
            self.add_node(zone)
        self.set_seeds(self.nodes)
        for _ in range(routers):
            self.add_router()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.stop)
            start_all(self.nodes)
            run("init", "--seeds", self.seeds, *self._init_flags, binary=self.binary)
            start_all(self.routers)
            self.wait_healthy()
            on_failure.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Stops every process, routers first, and raises if any did not exit cleanly."""
        with contextlib.ExitStack() as stack:
            for server in self.nodes + self.routers:
                stack.callback(server.stop)

    def add_node(self, zone: str = "") -> Server:
        """One more node, which joins when it is started."""
        name = f"node{len(self.nodes)}"
        host = self._make_host(self._folder / name)
        self.data_dirs.append(host.data_dir)
        self.nodes.append(self._server(
            name, host, "node", "--data-dir", host.data_dir, "--listen", host.new_address(),
            *(("--zone", zone) if zone else ()), *self._node_flags,
        ))
        return self.nodes[-1]

    def add_router(self) -> Server:
        """One more router, not yet started."""
        name = f"router{len(self.routers)}"
        host = self._make_host(self._folder / name)
        self.routers.append(self._server(
            name, host, "router",
            "--grpc", host.new_address(), "--http", host.new_address(), *self._router_flags,
        ))
        return self.routers[-1]

    def set_seeds(self, nodes: Sequence[Server]) -> None:
        """Makes these the seeds of every server that starts from now on."""
        self.seeds = ",".join(node.flag("--listen") for node in nodes)
        for server in self.nodes + self.routers:
            server.set_flag("--seeds", self.seeds)

    def run(self, *arguments: object, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Runs a client's command through the first router."""
        endpoint = self.routers[0].address
        return run(*arguments, "--endpoint", endpoint, check=check, binary=self.binary)

    def status(self) -> Status | None:
        """`roundel status --json` through the first router, or None if it cannot say yet."""
        result = self.run("status", "--json", check=False)
        return cast(Status, json.loads(result.stdout)) if result.returncode == 0 else None

    def ring(self) -> list[PartitionStatus]:
        """The partitions in the order of their tokens, or none if the first router cannot say."""
        result = self.run("status", "--ring", "--json", check=False)
        return list(json.loads(result.stdout)["ring"]) if result.returncode == 0 else []

    def wait_status(self, holds: Callable[[Status], bool], what: str) -> Status:
        def probe() -> Status | None:
            status = self.status()
            return status if status and holds(status) else None

        return wait_until(probe, what)

    def wait_healthy(self) -> None:
        """Waits until every partition has a leader and all its replicas."""
        self.wait_status(
            lambda status: status["under_replicated"] == status["unavailable"] == 0,
            "a healthy cluster",
        )

    def wait_balanced(self, members: Sequence[Server]) -> Status:
        """Waits until the cluster is `is_balanced` on these nodes."""
        return self.wait_status(lambda status: is_balanced(status, members), "a balanced cluster")

    def leader(self) -> Server:
        """The node that leads the most partitions, once all of them have a leader."""
        status = self.wait_status(lambda status: status["unavailable"] == 0, "leaders")
        address = max(status["nodes"], key=lambda node: node["leaders"])["address"]
        return next(node for node in self.nodes if node.address == address)

    def _server(self, name: str, host: Host, *arguments: object) -> Server:
        return Server(
            self._folder / f"{name}.log", *arguments,
            "--seeds", self.seeds, "--metrics", host.new_address(), *host.flags,
            launcher=host.launcher, binary=self.binary,
        )


class SecuredCluster(Cluster):
    """With TLS from the folder `certs`. It asks for an access key once `create_key` has run."""

    def __init__(
        self, folder: Path, certs: Path, routers: int = 2, partitions: int = 2,
        node_flags: Sequence[object] = (),
    ) -> None:
        self.certs, self.key_file = certs, folder / "admin.key"
        flags = ("--certs", certs)
        super().__init__(
            folder, routers, (*flags, *node_flags), flags, ("--partitions", partitions, *flags))

    def create_key(self) -> str:
        """Makes an admin's, and returns the text of its file."""
        run("key", "create", "--role", "admin", "--save", self.key_file, "--seeds", self.seeds,
            "--certs", self.certs)
        return self.key_file.read_text()

    def credentials(self) -> tuple[object, ...]:
        """A client's flags."""
        key = ("--key-file", self.key_file) if self.key_file.exists() else ()
        return ("--ca", self.certs / "ca.pem", *key)

    def run(self, *arguments: object, check: bool = True) -> subprocess.CompletedProcess[str]:
        return super().run(*arguments, *self.credentials(), check=check)


def is_balanced(status: Status, members: Sequence[Server]) -> bool:
    """Just these nodes are up, they hold every replica, and nothing is left to move."""
    up = sorted(node["address"] for node in status["nodes"] if node["state"] == "up")
    return (
        up == sorted(node.flag("--listen") for node in members)
        and all(node["state"] == "up" or not node["replicas"] for node in status["nodes"])
        and status["under_replicated"] == status["unavailable"] == 0
        and status["catalog_available"]
        and status["balanced"]
    )


def start_all(servers: Sequence[Server]) -> None:
    """Starts the servers side by side."""
    for server in servers:
        server.spawn()
    for server in servers:
        server.wait_ready()
