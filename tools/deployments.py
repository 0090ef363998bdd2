"""The systems that the benchmarks measure, each on loopback, and how load is put on them."""

import argparse
import contextlib
import json
import os
import resource
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import generators
import local_cluster
import postgres

ETCD_QUOTA_BYTES = 8 << 30
CHECK_SIGNATURES = ("--access-key", "bench", "--secret-key", "bench")  # The generator's own.
OTHER_GENERATORS = {"wrk": generators.wrk, "pgbench": generators.pgbench}


@dataclass
class Run:
    throughput: float
    p50_ms: float
    p99_ms: float
    cpu_us_per_operation: dict[str, float]
    compactions: float = 0  # By all of Roundel's nodes.


def median(runs: Sequence[Run]) -> Run:
    """Each figure's own median."""
    return Run(
        statistics.median(run.throughput for run in runs),
        statistics.median(run.p50_ms for run in runs),
        statistics.median(run.p99_ms for run in runs),
        {
            name: statistics.median(run.cpu_us_per_operation[name] for run in runs)
            for name in runs[0].cpu_us_per_operation
        },
        statistics.median(run.compactions for run in runs),
    )


def cpu_seconds(pid: int, thread: str | None = None) -> float:
    """A process's includes that of its children, be they running or ended."""
    task = Path(f"/proc/{pid}/task/{thread or pid}")
    try:
        stat = (task if thread else Path(f"/proc/{pid}")).joinpath("stat").read_text()
        children = [] if thread else (task / "children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return 0  # It has just ended, and now counts for its parent.
    ticks = stat.rpartition(")")[2].split()[11:13 if thread else 15]
    own = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return own + sum(cpu_seconds(int(child)) for child in children)


def memory_mib(pid: int, figure: str = "VmHWM") -> float:
    """By default, the most that it has had resident."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{figure}:")[2].split()[0]) / 1024


@dataclass
class Deployment:
    """A running system: its address for each target, and its processes.

    A target is one of `roundel bench`, or one of the OTHER_GENERATORS.
    """

    folder: Path
    endpoints: dict[str, str]
    pids: dict[str, int]
    nodes: Sequence[local_cluster.Server] = field(default_factory=list)
    credentials: Sequence[object] = ()  # As flags.

    def bench(self, *flags: object, target: str | None = None, check: bool = True) -> Any:
        """The report of one run. With `check`, no request may fail."""
        target = target or next(iter(self.endpoints))
        if target in OTHER_GENERATORS:
            return OTHER_GENERATORS[target](self.endpoints[target], flags)
        command = [
            local_cluster.BINARY, "bench", "--json", "--quiet",
            "--target", target, "--endpoint", self.endpoints[target], *self.credentials, *flags,
        ]
        return json.loads(subprocess.run(
            list(map(str, command)), env=local_cluster.environment(), stdout=subprocess.PIPE,
            check=check,
        ).stdout)

    def preload(self, *flags: object, target: str | None = None) -> None:
        """Writes the items that a workload which reads expects."""
        if "pgbench" in self.endpoints:
            generators.fill_postgres(self.endpoints["pgbench"], flags)
        else:
            self.bench(*flags, "--operations", 1, "--seconds", 0.001, target=target)

    def measure(self, seconds: float, *flags: object, target: str | None = None) -> Run:
        """Warms up, and then runs a load on items that are there already."""
        flags = (*flags, "--no-preload")
        self.bench(*flags, "--seconds", min(1, seconds / 5), target=target)
        compacted = self.compactions()
        before = self.cpu_seconds()
        report = self.bench(*flags, "--seconds", seconds, "--seed", 2, target=target)
        cpu = {
            name: (spent - before[name]) * 1e6 / report["succeeded"]
            for name, spent in self.cpu_seconds().items()
        }
        cpu["total"] = sum(cpu.values())
        latency = report["latency_ms"]
        rounded = {name: round(micros, 1) for name, micros in cpu.items()}
        compacted = self.compactions() - compacted
        return Run(report["throughput"], latency["p50"], latency["p99"], rounded, compacted)

    def compactions(self) -> float:
        return sum(node.metric("roundel_rocksdb_compactions") for node in self.nodes)

    def await_compactions(self) -> None:
        while any(node.metric("roundel_rocksdb_pending_compaction_bytes") for node in self.nodes):
            time.sleep(0.1)

    def bytes_on_disk(self) -> int:
        """Of all its servers. Files come and go meanwhile, so `du` may miss some."""
        usage = subprocess.run(["du", "--summarize", "--block-size=1", self.folder],
                               capture_output=True)
        return int(usage.stdout.split()[0])

    def cpu_seconds(self) -> dict[str, float]:
        """The CPU time so far of each of its processes, and of the generators that have ended."""
        generators = resource.getrusage(resource.RUSAGE_CHILDREN)
        return {"generator": generators.ru_utime + generators.ru_stime} | {
            name: cpu_seconds(pid) for name, pid in self.pids.items()
        }


@contextlib.contextmanager
def empty_folder(parent: Path) -> Iterator[Path]:
    os.sync()  # Or the next system would pay for what the last left unwritten.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=parent) as folder:
        yield Path(folder)


def _deployment(folder: Path, cluster: local_cluster.Cluster) -> Deployment:
    router = cluster.routers[0]
    return Deployment(
        folder,
        dict.fromkeys(("grpc", "stream"), router.address)
        | dict.fromkeys(("http", "wrk"), router.http_address),
        {f"node{i + 1}": node.pid for i, node in enumerate(cluster.nodes)} | {"router": router.pid},
        cluster.nodes,
    )


@contextlib.contextmanager
def roundel(
    parent: Path, partitions: int = 32, nodes: int = 3, node_flags: Sequence[object] = (),
    router_flags: Sequence[object] = (), launchers: Sequence[Sequence[str]] = (),
    binary: Path = local_cluster.BINARY,
) -> Iterator[Deployment]:
    """The `launchers` are for the nodes, as in local_cluster.Server."""
    unused = iter(launchers)

    def make_host(folder: Path) -> local_cluster.Host:
        host = local_cluster.Host(folder)
        host.launcher = next(unused, ())
        return host

    with empty_folder(parent) as folder, local_cluster.Cluster(
        folder, routers=1, zones=[""] * nodes, node_flags=node_flags, make_host=make_host,
        router_flags=router_flags, init_flags=("--partitions", partitions), binary=binary,
    ) as cluster:
        yield _deployment(folder, cluster)


@contextlib.contextmanager
def guarded_roundel(parent: Path, partitions: int) -> Iterator[Deployment]:
    """With TLS on every connection, an access key, encryption at rest, and recovery for `bench`."""
    with empty_folder(parent) as folder:
        local_cluster.run("certs", "--dir", folder / "certs")
        with local_cluster.SecuredCluster(
            folder, folder / "certs", routers=1, partitions=partitions,
            node_flags=local_cluster.encryption_flags(folder, encrypted=True),
        ) as cluster:
            cluster.create_key()
            cluster.run("table", "create", "bench", "--hash", "pk:S", "--recovery", "35d")
            yield replace(_deployment(folder, cluster), credentials=cluster.credentials())


@contextlib.contextmanager
def postgresql(
    parent: Path, memory_bytes: int = 4 << 30, launchers: Sequence[Sequence[str]] = ((), (), ()),
) -> Iterator[Deployment]:
    """A primary that commits once either of two standbys has synced, tuned as its manual says."""
    settings = {
        "shared_buffers": f"{memory_bytes // 4}B",
        "effective_cache_size": f"{memory_bytes * 3 // 4}B",
        "random_page_cost": 1.1,
        # Time alone starts checkpoints.
        "max_wal_size": "16GB",
        "synchronous_standby_names": "ANY 1 (*)",
    }
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(empty_folder(parent))
        postgres.make_primary(folder / "primary")
        primary = stack.enter_context(postgres.serve(folder / "primary", settings, launchers[0]))
        pids = {"primary": primary.pid}
        for name, launcher in zip(("standby1", "standby2"), launchers[1:]):
            postgres.make_standby(folder / name, primary)
            pids[name] = stack.enter_context(postgres.serve(folder / name, settings, launcher)).pid
        quorum = "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'quorum'"
        local_cluster.wait_until(lambda: postgres.sql(primary.address, quorum) == "2", "standbys")
        yield Deployment(folder, {"pgbench": primary.address}, pids)


def leads_etcd(address: str) -> bool:
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with without_proxy.open(f"http://{address}/metrics", timeout=5) as response:
            return b"\netcd_server_is_leader 1\n" in response.read()
    except OSError:
        return False


@contextlib.contextmanager
def etcd(parent: Path) -> Iterator[Deployment]:
    peers = {f"member{i}": f"http://{local_cluster.reserve_address()}" for i in range(3)}
    members: dict[str, subprocess.Popen[bytes]] = {}
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(empty_folder(parent))
        log = stack.enter_context((folder / "etcd.log").open("ab"))
        for name, peer in peers.items():
            address = local_cluster.reserve_address()
            command = [
                "etcd", f"--name={name}", f"--data-dir={folder / name}",
                f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
                f"--listen-client-urls=http://{address}",
                f"--advertise-client-urls=http://{address}",
                "--initial-cluster=" + ",".join(f"{n}={url}" for n, url in peers.items()),
                f"--quota-backend-bytes={ETCD_QUOTA_BYTES}", "--logger=zap", "--log-level=error",
            ]
            # No ETCD_* variable of the caller's may change the comparison.
            member = subprocess.Popen(command, stderr=log, env={"PATH": os.environ["PATH"]})
            members[address] = stack.enter_context(member)
            stack.callback(member.kill)

        def find_leader() -> str | None:
            if any(member.poll() is not None for member in members.values()):
                raise local_cluster.ProcessError(f"etcd exited:\n{Path(log.name).read_text()}")
            return next((address for address in members if leads_etcd(address)), None)

        leader = local_cluster.wait_until(find_leader, "etcd to elect a leader")
        followers = (member for address, member in members.items() if address != leader)
        pids = {f"follower{i + 1}": member.pid for i, member in enumerate(followers)}
        yield Deployment(folder, {"etcd": leader}, {"leader": members[leader].pid} | pids)
        if not leads_etcd(leader):
            raise local_cluster.ProcessError("etcd changed its leader, so its figures are too low")


@contextlib.contextmanager
def dynalite(parent: Path) -> Iterator[Deployment]:
    address = local_cluster.reserve_address()
    host, port = address.split(":")

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == 0

    with empty_folder(parent) as folder, subprocess.Popen(
        ["dynalite", "--host", host, "--port", port, "--path", folder, "--createTableMs", "0"],
        stdout=subprocess.DEVNULL,
    ) as server:
        try:
            local_cluster.wait_until(listens, "dynalite to listen")
            yield Deployment(folder, {"http": address}, {"dynalite": server.pid})
        finally:
            server.kill()


def positive(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError("must be positive")
    return float(text)


def argument_parser(description: str | None, seconds: float) -> argparse.ArgumentParser:
    """With the flags that every benchmark has."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--seconds", type=positive, default=seconds, help="of each run")
    parser.add_argument(
        "--data-dir", type=Path, default=local_cluster.BUILD_DIR, help="on the disk to measure"
    )
    return parser


def run_script(main: Callable[[], None]) -> None:
    """Runs a benchmark, which stops its servers and says why in one line if it cannot finish."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(f"{sys.argv[0]}: terminated"))
    if not local_cluster.BINARY.exists():
        sys.exit(f"{local_cluster.BINARY} is missing: run scripts/build roundel")
    try:
        main()
    except (*local_cluster.FAILURES, subprocess.CalledProcessError) as error:
        sys.exit(f"{sys.argv[0]}: {error}")
