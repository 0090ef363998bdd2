"""A cluster, and the clients that the parts put on it."""

import collections
import contextlib
import http.client
import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from local_cluster import BINARY, PATIENCE, Cluster, ProcessError, environment

Json = dict[str, Any]

# Clients stand in for other machines, so the load's should not take the servers' CPU, and the one
# that measures should not wait for it.
AS_LOAD = ("chrt", "--idle", "0")
MEASURING_NICENESS = -10
OK = "ok"


class Connection:
    """To the HTTP door, for one thread."""

    def __init__(self, address: str) -> None:
        self._http = http.client.HTTPConnection(address, timeout=PATIENCE)

    def close(self) -> None:
        self._http.close()

    def send(self, operation: str, body: bytes) -> str:
        """OK or the name of the error. An answer is read and thrown away."""
        try:
            headers = {"X-Amz-Target": f"DynamoDB_20120810.{operation}"}
            self._http.request("POST", "/", body, headers)
            response = self._http.getresponse()
            if response.status != 200:
                return str(json.load(response)["__type"].rpartition("#")[2])
            while response.read(1 << 20):
                pass
            return OK
        except (OSError, http.client.HTTPException):
            self.close()
            return "NoAnswer"


def encode(request: Json) -> bytes:
    return json.dumps(request, separators=(",", ":"), ensure_ascii=False).encode()


def key(hash_key: object, range_key: object = 0) -> Json:
    return {"pk": {"S": str(hash_key)}, "sk": {"S": str(range_key)}}


class Rig:
    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.cluster = cluster
        self.folder = folder
        self.router = cluster.routers[0]

    def connect(self) -> contextlib.closing[Connection]:
        return contextlib.closing(Connection(self.router.http_address))

    def create_table(self, name: str) -> None:
        """Its keys are those of `key`."""
        self.cluster.run("table", "create", name, "--hash", "pk:S", "--range", "sk:S")

    def put(self, table: str, item: Mapping[str, object]) -> None:
        with self.connect() as connection:
            outcome = connection.send("PutItem", encode({"TableName": table, "Item": item}))
        if outcome != OK:
            raise ProcessError(f"a put in {table} failed with {outcome}")

    def failovers(self) -> float:
        return sum(node.metric("roundel_failovers_total") for node in self.cluster.nodes)

    def bench(self, *flags: object, target: str = "grpc", niceness: int = 0) -> Any:
        """The report of one `roundel bench`, whose requests may fail."""
        endpoint = self.router.http_address if target == "http" else self.router.address
        command = [
            "nice", "-n", niceness, BINARY, "bench", "--json", "--quiet",
            "--target", target, "--endpoint", endpoint, *flags,
        ]
        result = subprocess.run(
            list(map(str, command)), env=environment(), capture_output=True, text=True
        )
        if not result.stdout:
            raise ProcessError(result.stderr)
        return json.loads(result.stdout)

    def preload(self, *flags: object) -> None:
        self.bench(*flags, "--operations", 1)

    @contextlib.contextmanager
    def crowd(
        self, clients: int, operation: str, body: Callable[[], bytes]
    ) -> Iterator[collections.Counter[str]]:
        """Each client sends one request after another. The outcomes are counted at the end."""
        done = threading.Event()

        def keep_sending() -> collections.Counter[str]:
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))  # Of this thread.
            outcomes: collections.Counter[str] = collections.Counter()
            with self.connect() as connection:
                while not done.is_set():
                    outcomes[connection.send(operation, body())] += 1
            return outcomes

        total: collections.Counter[str] = collections.Counter()
        with ThreadPoolExecutor(clients) as pool:
            senders = [pool.submit(keep_sending) for _ in range(clients)]
            try:
                yield total
            finally:
                done.set()
        for sender in senders:
            total.update(sender.result())


@contextlib.contextmanager
def start(data_dir: Path, server_flags: Sequence[object] = ()) -> Iterator[Rig]:
    """Three nodes and a router, whose leaderships have stopped moving."""
    with (
        tempfile.TemporaryDirectory(prefix="isolation-", dir=data_dir) as folder,
        Cluster(
            Path(folder), routers=1, node_flags=server_flags, router_flags=server_flags,
            init_flags=(),
        ) as cluster,
    ):
        cluster.wait_balanced(cluster.nodes)
        yield Rig(cluster, Path(folder))
