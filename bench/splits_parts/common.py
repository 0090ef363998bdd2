"""A cluster's ring, keys with known hashes, and paced requests."""

import contextlib
import ctypes
import ctypes.util
import functools
import itertools
import json
import math
import random
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from chaos.client import Client, Patience
from local_cluster import BINARY, Cluster, ProcessError, environment

# No retry may hide a failure.
ONCE = Patience(attempt=15)


class Partition(NamedTuple):
    id: int
    first: int
    last: int
    parent: int
    leader: str | None


def describe(cluster: Cluster) -> Any:
    return json.loads(cluster.run("status", "--ring", "--json").stdout)


def ring_of(status: Any) -> list[Partition]:
    return [
        Partition(each["id"], int(each["first_token"], 16), int(each["last_token"], 16),
                  each["parent"], each["leader"])
        for each in status["ring"]
    ]


@functools.cache
def _xxh3() -> Callable[[bytes, int], int]:
    library = ctypes.util.find_library("xxhash")
    if not library:
        raise ProcessError("libxxhash is missing: install libxxhash0")
    function = ctypes.CDLL(library).XXH3_64bits
    function.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
    function.restype = ctypes.c_uint64
    return function


def token_of(key: str) -> int:
    """The hash of a string partition key that has no zero byte. See docs/item-format.md."""
    encoded = key.encode() + b"\x00\x01"
    return _xxh3()(encoded, len(encoded))


def spread_keys(count: int, first: int = 0, last: int = 2**64 - 1) -> list[str]:
    """One key in each of `count` equal slices of these hashes, in the order of the hashes."""
    keys: dict[int, str] = {}
    candidates = (f"k{number}" for number in itertools.count())
    while len(keys) < count:
        token = token_of(key := next(candidates))
        if first <= token <= last:
            keys.setdefault((token - first) * count // (last - first + 1), key)
    return [keys[place] for place in range(count)]


def scattered(keys: Sequence[str], number: int) -> str:
    """Steps by the golden section, so that every range of keys is visited at even intervals."""
    return keys[int(number * (math.sqrt(5) - 1) / 2 % 1 * len(keys))]


def item(key: str) -> dict[str, Any]:
    return {"pk": {"S": key}}


@contextlib.contextmanager
def start(data_dir: Path, nodes: int, *init_flags: object) -> Iterator[Cluster]:
    """With one router."""
    with (
        tempfile.TemporaryDirectory(prefix="splits-", dir=data_dir) as folder,
        Cluster(Path(folder), routers=1, zones=[""] * nodes, init_flags=init_flags) as cluster,
    ):
        yield cluster


def create_table(cluster: Cluster, name: str) -> None:
    cluster.run("table", "create", name, "--hash", "pk:S")


def connect(cluster: Cluster, patience: Patience = ONCE) -> contextlib.closing[Client]:
    return contextlib.closing(Client([cluster.routers[0].http_address], patience, random.Random()))


@contextlib.contextmanager
def paced(
    cluster: Cluster, rate: float, clients: int, send: Callable[[Client, int], None]
) -> Iterator[None]:
    """Calls `send` with 0, 1, 2 and so on, `rate` times a second.

    The clients take turns, so a slow request delays no other. One that is late skips its turn.
    """
    done = threading.Event()
    began = time.monotonic()

    def keep_sending(number: int) -> None:
        with connect(cluster) as client:
            while not done.wait(began + number / rate - time.monotonic()):
                send(client, number)
                due = (time.monotonic() - began) * rate
                number += clients * max(1, math.ceil((due - number) / clients))

    with ThreadPoolExecutor(clients) as pool:
        try:
            senders = [pool.submit(keep_sending, number) for number in range(clients)]
            yield
        finally:
            done.set()
    for sender in senders:
        sender.result()


class Bench:
    """A `roundel bench` in the background, which ends with the `with` block at the latest."""

    def __init__(self, cluster: Cluster, *flags: object) -> None:
        command = [
            BINARY, "bench", "--json", "--quiet", "--endpoint", cluster.routers[0].address, *flags,
        ]
        self._process = subprocess.Popen(
            list(map(str, command)), env=environment(), stdout=subprocess.PIPE
        )

    def __enter__(self) -> "Bench":
        return self

    def __exit__(self, *exception: object) -> None:
        with self._process:
            self._process.kill()

    def running(self) -> bool:
        return self._process.poll() is None

    def result(self) -> Any:
        """Waits for its report. Its requests may have failed."""
        output, _ = self._process.communicate()
        if not output:
            raise ProcessError(f"roundel bench exited with {self._process.returncode}")
        return json.loads(output)


def failures(report: Any) -> int:
    """Of a `roundel bench`."""
    return int(report["failed"] + report["throttled"])
