"""Restarts the servers that exit, as systemd would, and objects to exits that no fault explains."""

import contextlib
import os
import re
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from local_cluster import PATIENCE, ProcessError, Server, wait_until

T = TypeVar("T")

_RESTART_SECONDS = 1.0
_LAST_LINES = 5


class Supervisor:
    """It has no thread, and looks after the servers whenever its caller waits through it."""

    def __init__(self, servers: Sequence[Server], on_exit: Callable[[Server], None]) -> None:
        # What a server's last words must match, for each that a fault has given cause to exit.
        self.excuses: dict[Server, dict[str, re.Pattern[str]]] = {}
        self._running = list(servers)
        self._restarts: dict[Server, float] = {}
        self._on_exit = on_exit

    def start(self, server: Server) -> None:
        self._running.append(server.spawn())

    def stop(self, server: Server, how: signal.Signals) -> None:
        """Ends it until it is started again."""
        if self._restarts.pop(server, None):
            return
        os.kill(server.pid, how)
        self._running.remove(server)
        [status] = wait_until(lambda: _exit_status(server), f"{server.log.stem} to exit")
        # One that has only just started does not handle SIGTERM yet.
        if status not in (0, -how):
            self._judge(server, status)

    @contextlib.contextmanager
    def stopped(self, servers: Sequence[Server], how: signal.Signals) -> Iterator[None]:
        for server in servers:
            self.stop(server, how)
        yield
        for server in servers:
            self.start(server)

    @contextlib.contextmanager
    def paused(self, server: Server) -> Iterator[None]:
        self.wait_until(lambda: server in self._running, f"{server.log.stem} to run")
        pid = server.pid
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while True:
            self._tend()
            if time.monotonic() >= end:
                return
            time.sleep(0.05)

    def wait_until(self, probe: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
        def tended_probe() -> T | None:
            self.wait(0.2)
            return probe()

        return wait_until(tended_probe, what, timeout)

    def _tend(self) -> None:
        for server in list(self._running):
            if (status := server.poll()) is not None:
                self._running.remove(server)
                self._judge(server, status)
                self._restarts[server] = time.monotonic() + _RESTART_SECONDS
        for server, due in list(self._restarts.items()):
            if due <= time.monotonic():
                del self._restarts[server]
                self.start(server)

    def _judge(self, server: Server, status: int) -> None:
        last_words = "\n".join(server.output().splitlines()[-_LAST_LINES:])
        excuses = self.excuses.get(server, {}).values()
        if status == -signal.SIGSEGV or not any(excuse.search(last_words) for excuse in excuses):
            raise ProcessError(f"{server.log.stem} exited with {status}:\n{last_words}")
        self._on_exit(server)


def _exit_status(server: Server) -> list[int]:
    """In a list, so that a status of 0 is true."""
    status = server.poll()
    return [] if status is None else [status]
