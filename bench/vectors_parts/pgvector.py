"""pgvector's side: one PostgreSQL server with memory for everything, and HNSW at its defaults."""

import contextlib
import os
import socket
import struct
from collections.abc import Iterator
from pathlib import Path

import postgres
from local_cluster import ProcessError
from vectors_parts import wire
from vectors_parts.data import TOP, Array, as_text

_SEARCH = b"SELECT id FROM items ORDER BY e <=> $1 LIMIT %d" % TOP


def _message(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack(">i", 4 + len(body)) + body


def _messages(answer: bytes) -> Iterator[tuple[bytes, bytes]]:
    while answer:
        end = 1 + int.from_bytes(answer[1:5])
        yield answer[:1], answer[5:end]
        answer = answer[end:]


class Postgres:
    def __init__(self, address: str, pid: int) -> None:
        self.address = address
        self.pid = pid
        # pgvector's one setting for the effort of a search, for connections from now on.
        self.ef_search = 40

    def is_whole(self, answer: bytes) -> bool:
        return answer.endswith(_message(b"Z", b"I"))

    def ids_in(self, answer: bytes) -> list[int]:
        """The first column of each row."""
        messages = list(_messages(answer))
        if errors := [body for kind, body in messages if kind == b"E"]:
            raise ProcessError(f"PostgreSQL says {errors[0]!r}")
        return [int(body[6:]) for kind, body in messages if kind == b"D"]

    def _call(self, connection: socket.socket, request: bytes) -> list[int]:
        connection.sendall(request)
        answer = wire.receive(connection)
        while not self.is_whole(answer):
            answer += wire.receive(connection)
        return self.ids_in(answer)

    def _log_in(self) -> socket.socket:
        connection = wire.dial(self.address)
        self._call(connection, _message(b"", b"\0\3\0\0user\0postgres\0\0"))
        return connection

    def connect(self) -> socket.socket:
        """With the search prepared."""
        connection = self._log_in()
        self._call(connection, _message(b"Q", b"SET hnsw.ef_search = %d\0" % self.ef_search))
        self._call(connection, _message(b"P", b"s\0%s\0\0\0" % _SEARCH) + _message(b"S", b""))
        return connection

    def run(self, statement: str, data: bytes = b"") -> list[int]:
        with self._log_in() as connection:
            connection.settimeout(None)
            return self._call(connection, _message(b"Q", statement.encode() + b"\0") + data)

    def searches(self, queries: Array) -> list[bytes]:
        return [
            _message(b"B", b"\0s\0\0\0\0\1" + struct.pack(">i", len(text) + 2) + b"[%s]\0\0" % text)
            + _message(b"E", bytes(5)) + _message(b"S", b"")
            for text in as_text(queries, b"", b"")
        ]

    def load(self, points: Array) -> None:
        """In the quickest way: a binary COPY, and the index afterwards."""
        count, dimensions = points.shape
        self.run(f"CREATE EXTENSION vector; CREATE TABLE items (id int PRIMARY KEY, "
                 f"e vector({dimensions}) STORAGE PLAIN)")
        for start in range(0, count, 10_000):
            rows = b"".join(
                struct.pack(">hiiihh", 2, 4, n, 4 + 4 * dimensions, dimensions, 0) + point.tobytes()
                for n, point in enumerate(points[start:start + 10_000].astype(">f4"), start)
            )
            data = _message(b"d", b"PGCOPY\n\xff\r\n" + bytes(9) + rows + b"\xff\xff")
            self.run("COPY items FROM STDIN BINARY", data + _message(b"c", b""))
        self.run("CREATE INDEX near ON items USING hnsw (e vector_cosine_ops); ANALYZE items")

    def rest(self) -> None:
        """Does now what would otherwise run beside the searches."""
        self.run("VACUUM items")
        self.run("CHECKPOINT")

    def index_mib(self) -> float:
        return self.run("SELECT pg_relation_size('near')")[0] / 2**20

    def resident_mib(self) -> float:
        """Its processes share most of theirs, which is counted once."""
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        kib = 0
        for pid in [self.pid, *children]:
            with contextlib.suppress(OSError, IndexError):  # It may have just ended.
                figures = Path(f"/proc/{pid}/smaps_rollup").read_text()
                kib += int(figures.split("Pss:")[1].split()[0])
        return kib / 1024


@contextlib.contextmanager
def serve(folder: Path, memory: str) -> Iterator[Postgres]:
    postgres.make_primary(folder / "postgres")
    settings = {"shared_buffers": memory, "maintenance_work_mem": memory, "max_wal_size": "16GB",
                "max_parallel_maintenance_workers": os.cpu_count()}
    with postgres.serve(folder / "postgres", settings) as server:
        yield Postgres(*server)
