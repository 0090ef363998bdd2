"""The cluster's latency while one node runs only a tenth of the time."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from chaos.targets import Figure
from isolation_parts import rig as rigs
from isolation_parts.rig import MEASURING_NICENESS, Rig
from local_cluster import Server

MOST_SLOWDOWN = 3
SECONDS_TO_ADAPT = 10
LOAD = ("--workload", "a", "--keys", 1000, "--value-bytes", 100, "--distribution", "uniform")


@contextlib.contextmanager
def slowed(node: Server) -> Iterator[None]:
    done = threading.Event()

    def stutter() -> None:
        while not done.wait(0.01):
            os.kill(node.pid, signal.SIGSTOP)
            time.sleep(0.09)
            os.kill(node.pid, signal.SIGCONT)

    thread = threading.Thread(target=stutter)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def p99(rig: Rig, warmup: float, seconds: float) -> float:
    return float(rig.bench(
        *LOAD, "--no-preload", "--rate", 1000, "--warmup", warmup, "--seconds", seconds,
        niceness=MEASURING_NICENESS,
    )["latency_ms"]["p99"])


def measure(data_dir: Path, seconds: float) -> Iterator[Figure]:
    with rigs.start(data_dir) as rig:
        rig.preload(*LOAD)
        normal = p99(rig, 1, seconds)
        yield Figure("Slow node: normal p99 ms", normal)
        with slowed(rig.cluster.nodes[0]):
            slow = p99(rig, SECONDS_TO_ADAPT, seconds)
        yield Figure("Slow node: p99 over normal", slow / normal, MOST_SLOWDOWN)
