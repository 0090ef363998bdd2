"""One load generator for both systems, which sends requests that were encoded beforehand."""

import contextlib
import itertools
import selectors
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from local_cluster import PATIENCE


class Target(Protocol):
    def connect(self) -> socket.socket: ...

    def is_whole(self, answer: bytes) -> bool: ...

    def ids_in(self, answer: bytes) -> list[int]:
        """What a search found. It raises if the search failed."""


class Rate(NamedTuple):
    per_second: float
    p99_ms: float


def dial(address: str) -> socket.socket:
    host, port = address.rsplit(":", 1)
    connection = socket.create_connection((host, int(port)), PATIENCE)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def receive(connection: socket.socket) -> bytes:
    if data := connection.recv(1 << 16):
        return data
    raise ConnectionError("the server closed the connection")


def exchange(
    target: Target, requests: Iterable[bytes], clients: int
) -> Iterator[tuple[bytes, bytes, float]]:
    """Keeps so many requests under way. Yields each with its answer and the seconds that took."""
    unsent = iter(requests)
    with contextlib.ExitStack() as stack, selectors.DefaultSelector() as selector:
        under_way: dict[socket.socket, tuple[bytes, float, bytearray]] = {}

        def send_next(connection: socket.socket) -> None:
            if request := next(unsent, None):
                under_way[connection] = request, time.monotonic(), bytearray()
                connection.sendall(request)

        for connection in [stack.enter_context(target.connect()) for _ in range(clients)]:
            selector.register(connection, selectors.EVENT_READ, connection)
            send_next(connection)
        while under_way:
            if not (ready := selector.select(PATIENCE)):
                raise TimeoutError(f"no answer came in {PATIENCE} s")
            for key, _ in ready:
                data = receive(key.data)
                request, began, answer = under_way[key.data]
                answer += data
                if target.is_whole(whole := bytes(answer)):
                    del under_way[key.data]
                    yield request, whole, time.monotonic() - began
                    send_next(key.data)


def answers(target: Target, searches: Sequence[bytes]) -> list[list[int]]:
    found = {request: target.ids_in(answer) for request, answer, _ in exchange(target, searches, 2)}
    return [found[request] for request in searches]


def rate(target: Target, searches: Sequence[bytes], clients: int, seconds: float) -> Rate:
    """After as long again, or a pass over the searches, to warm up."""
    def run(requests: Iterable[bytes]) -> list[tuple[bytes, bytes, float]]:
        end = time.monotonic() + seconds
        in_time = itertools.takewhile(lambda _: time.monotonic() < end, requests)
        return list(exchange(target, in_time, clients))

    run(searches)
    began = time.monotonic()
    results = run(itertools.cycle(searches))
    elapsed = time.monotonic() - began
    for _, answer, _ in results:
        target.ids_in(answer)
    times = sorted(taken for _, _, taken in results)
    return Rate(len(times) / elapsed, 1000 * times[len(times) * 99 // 100])
