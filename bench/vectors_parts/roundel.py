"""Roundel's side, through DynamoDB's API."""

import json
import re
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import deployments
from local_cluster import Cluster, ProcessError, wait_until
from vectors_parts import wire
from vectors_parts.data import SHELVES, TOP, Array, as_text

_LENGTH = re.compile(rb"(?i)content-length: (\d+)\r\n")
_WRITERS = 32
# Of linking a whole index again.
_LONGEST_SETTLING = 1800


def _request(operation: bytes, body: bytes) -> bytes:
    return (b"POST / HTTP/1.1\r\nHost: roundel\r\nX-Amz-Target: DynamoDB_20120810.%s\r\n"
            b"Content-Length: %d\r\n\r\n%s" % (operation, len(body), body))


def _numbers(points: Array) -> Iterator[bytes]:
    return as_text(points, b'{"N":"', b'"}')


class Roundel:
    def __init__(self, cluster: Cluster, dimensions: int) -> None:
        self.cluster = cluster
        cluster.run("table", "create", "items", "--hash", "id:N", "--vector-index",
                    f"near,vector=e:{dimensions},distance=cosine,filter=shelf:N,keys-only")

    def connect(self) -> socket.socket:
        return wire.dial(self.cluster.routers[0].http_address)

    def is_whole(self, answer: bytes) -> bool:
        head, gap, body = answer.partition(b"\r\n\r\n")
        length = _LENGTH.search(head + gap)
        return bool(gap and length and len(body) >= int(length[1]))

    def ids_in(self, answer: bytes) -> list[int]:
        body = json.loads(answer.partition(b"\r\n\r\n")[2])
        if "SearchResults" not in body:
            raise ProcessError(f"a search failed: {body}")
        return [int(result["Item"]["id"]["N"]) for result in body["SearchResults"]]

    def searches(self, queries: Array, filtered: bool = False) -> list[bytes]:
        condition = (b',"SearchConditionExpression":"shelf = :s",'
                     b'"ExpressionAttributeValues":{":s":{"N":"%d"}}')
        return [
            _request(b"SearchVectors",
                     b'{"TableName":"items","IndexName":"near","TopK":%d,"SearchVector":[%s]%s}'
                     % (TOP, numbers, condition % (n % SHELVES) if filtered else b""))
            for n, numbers in enumerate(_numbers(queries))
        ]

    def put(self, ids: Sequence[int], points: Array) -> None:
        self._write(
            _request(b"PutItem", b'{"TableName":"items","Item":{"id":{"N":"%d"},'
                     b'"shelf":{"N":"%d"},"e":{"L":[%s]}}}' % (n, n % SHELVES, numbers))
            for n, numbers in zip(ids, _numbers(points))
        )

    def delete(self, ids: Iterable[int]) -> None:
        self._write(
            _request(b"DeleteItem", b'{"TableName":"items","Key":{"id":{"N":"%d"}}}' % n)
            for n in ids
        )

    def _write(self, requests: Iterable[bytes]) -> None:
        """Sends again what an overloaded cluster turns away, as an SDK would."""
        for _ in range(10):
            failed = [(request, answer)
                      for request, answer, _ in wire.exchange(self, requests, _WRITERS)
                      if not answer.startswith(b"HTTP/1.1 200")]
            if not failed:
                return
            requests = [request for request, _ in failed]
        raise ProcessError(f"a write keeps failing: {failed[0][1]!r}")

    def caches(self) -> list[Any]:
        return list(json.loads(self.cluster.run("status", "--json").stdout)["vector_indexes"])

    def settle(self, count: int) -> None:
        """Waits until so many vectors are in graphs."""
        def is_settled() -> bool:
            time.sleep(0.25)
            caches = self.caches()
            if any(cache["state"] == "short of memory" for cache in caches):
                raise ProcessError("the vectors do not fit; raise --memory")
            ready = [int(cache["vectors"]) for cache in caches if cache["state"] == "ready"]
            return sum(ready) == count

        wait_until(is_settled, "the graphs", _LONGEST_SETTLING)

    def resident_mib(self) -> float:
        servers = self.cluster.nodes + self.cluster.routers
        return sum(deployments.memory_mib(server.pid, "VmRSS") for server in servers)
