"""Load that goes on while a test kills servers."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc

from harness import connect, create_table, error_detail
from local_cluster import PATIENCE, wait_until


class Workers:
    """Threads that use a new table through all routers, for the length of a `with` block.

    A subclass gives `_work(index)`, which runs until `_stop` is set, and `wait_for_progress()`.
    """

    def __init__(self, cluster, threads, timeout, pause=0):
        self.stubs = [connect(router) for router in cluster.routers]
        self.table = create_table(self.stubs[0])
        self.errors = []
        self._count = threads
        self._timeout = timeout
        self._pause = pause
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(threads)

    def __enter__(self):
        self._threads = [self._pool.submit(self._work, i) for i in range(self._count)]
        self.wait_for_progress()
        return self

    def __exit__(self, *exception):
        self._stop.set()
        self._pool.shutdown()
        for thread in self._threads:
            thread.result()

    def _wait_until(self, holds, what):
        """Raises at once if a thread has failed."""
        def probe():
            for thread in filter(lambda thread: thread.done(), self._threads):
                thread.result()
            return holds()

        wait_until(probe, what)

    def _persist(self, method, request, first_router):
        """Repeats the request through each router in turn, for as long as it may be retried."""
        give_up = time.monotonic() + PATIENCE
        for attempt in itertools.count(first_router):
            stub = self.stubs[attempt % len(self.stubs)]
            try:
                return getattr(stub, method)(request, timeout=self._timeout)
            except grpc.RpcError as error:
                detail = error_detail(error)
                if (detail and not detail.retryable) or time.monotonic() > give_up:
                    raise
                self.errors.append(error)
            time.sleep(self._pause)
