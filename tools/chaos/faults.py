"""The faults, and the order in which they strike."""

import contextlib
import dataclasses
import random
import re
import shutil
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import CompletedProcess

from chaos.hosts import Network
from chaos.supervisor import Supervisor
from local_cluster import Cluster, NodeStatus, ProcessError, Server, is_balanced

DEAD_AFTER_SECONDS = 20
_MOST_NODES = 5
_NO_SPACE = re.compile("no space left|disk is full", re.IGNORECASE)
_CORRUPT = re.compile("corrupt|checksum|damaged", re.IGNORECASE)


@dataclasses.dataclass
class Event:
    """A fault, or a node's exit, on the history's clock."""

    kind: str
    target: str
    start: float
    end: float


class Faults:
    """Strikes with every kind of fault in turn, shuffled, and waits for health after each.

    A fault that cannot be healed raises TimeoutError.
    """

    def __init__(
        self, cluster: Cluster, network: Network, seed: int, clock: Callable[[], float]
    ) -> None:
        self.events: list[Event] = []
        self._cluster = cluster
        self._network = network
        self._rng = random.Random(seed)
        self._clock = clock
        self._members = list(cluster.nodes)
        self._supervisor = Supervisor(cluster.nodes + cluster.routers, self._note_exit)
        self._damaged: Server | None = None  # It has flipped bytes, and has not found them yet.

    def strike(self, kinds: list[str], until: float) -> None:
        deck: list[str] = []
        while self._clock() < until:
            deck = deck or self._rng.sample(kinds, len(kinds))
            self._supervisor.wait(self._rng.uniform(1, 4))
            KINDS[deck.pop()](self)
            self._wait_balanced()
        self._hold()

    def verify(self) -> None:
        """Raises unless the replicas agree. Damage that is found only now is repaired first."""
        result = self._run("verify")
        if result.returncode != 0 and self._damaged:
            self._wait_balanced()
            result = self._run("verify")
        if result.returncode != 0:
            raise ProcessError(f"roundel verify failed:\n{result.stdout}{result.stderr}")

    # Processes.

    def kill(self) -> None:
        node = self._any_node()
        with self._event("kill", node), self._supervisor.stopped([node], signal.SIGKILL):
            self._hold()

    def kill_all(self) -> None:
        nodes = self._members
        with self._event("kill-all", *nodes), self._supervisor.stopped(nodes, signal.SIGKILL):
            self._supervisor.wait(self._rng.uniform(0, 2))

    def kill_router(self) -> None:
        router = self._rng.choice(self._cluster.routers)
        with self._event("kill-router", router), self._supervisor.stopped([router], signal.SIGKILL):
            self._hold()

    def restart(self) -> None:
        node = self._any_node()
        with self._event("restart", node), self._supervisor.stopped([node], signal.SIGTERM):
            self._hold()

    def pause(self) -> None:
        server = self._rng.choice(self._members + self._cluster.routers)
        with self._event("pause", server), self._supervisor.paused(server):
            self._hold()

    # The network. Each of these may have a process fail during it.

    def isolate(self) -> None:
        """A router stays with the node, to ask a leader that has been replaced."""
        side = [self._any_node(), self._rng.choice(self._cluster.routers)]
        with self._event("isolate", *side), self._network.split(side, self._all_but(side)):
            self._hold_with_company()

    def one_way(self) -> None:
        side = [self._any_node()]
        senders, receivers = self._rng.sample([side, self._all_but(side)], 2)
        with self._event("one-way", *side), self._network.blocked(senders, receivers):
            self._hold_with_company()

    def cut_link(self) -> None:
        one, other = self._rng.sample(self._members, 2)
        with self._event("cut-link", one, other), self._network.split([one], [other]):
            self._hold_with_company()

    def lossy(self) -> None:
        side = [self._any_node()]
        with self._event("lossy", *side), self._network.split(side, self._all_but(side), 20):
            self._hold_with_company()

    # Disks.

    def low_disk(self) -> None:
        node = self._any_node()
        with self._event("low-disk", node), self._network.host(node).disk_filled(share_left=0.1):
            self._supervisor.wait_until(
                lambda: (status := self._status_of(node)) and status["disk_full"],
                f"{node.log.stem} to report its disk",
            )
            self._hold()

    def full_disk(self) -> None:
        node = self._any_node()
        excuses = self._supervisor.excuses.setdefault(node, {})
        excuses["full-disk"] = _NO_SPACE
        with self._event("full-disk", node), self._network.host(node).disk_filled(share_left=0):
            self._hold()
            # Space that it took ahead of time could see it through, but not through a restart.
            with self._supervisor.stopped([node], signal.SIGKILL):
                pass
            self._hold()
        self._wait_balanced()
        del excuses["full-disk"]

    def flip(self) -> None:
        """Only one node is damaged at a time, as two could hold the majority of a partition."""
        node = self._damaged = self._damaged or self._any_node()
        self._supervisor.excuses.setdefault(node, {})["flip"] = _CORRUPT
        data_dir = self._network.host(node).data_dir
        found = (data_dir / "damaged").exists
        with self._event("flip", node):
            # Stopping it empties the cache that would hide the damage.
            with self._supervisor.stopped([node], signal.SIGKILL):
                shutil.rmtree(data_dir / "damaged", ignore_errors=True)
                flip_bytes(data_dir, self._rng)
            # Bytes that are never read again do no harm, and are never found.
            with contextlib.suppress(TimeoutError):
                self._supervisor.wait_until(found, "the damage to be found", DEAD_AFTER_SECONDS)
            self._wait_balanced()
        if found():
            self._damaged = None
            del self._supervisor.excuses[node]["flip"]

    def old_copy(self) -> None:
        """A node goes back to its folder of a few seconds ago, and must join as a new one."""
        node = self._damaged or self._any_node()
        data_dir = self._network.host(node).data_dir
        with self._event("old-copy", node), tempfile.TemporaryDirectory() as copy:
            identity = self._identity(node)
            with self._supervisor.stopped([node], signal.SIGKILL):
                shutil.copytree(data_dir, copy, dirs_exist_ok=True)
            self._wait_balanced()
            with self._supervisor.stopped([node], signal.SIGKILL):
                shutil.rmtree(data_dir / "rocksdb")
                shutil.copytree(copy, data_dir, dirs_exist_ok=True)
            self._supervisor.wait_until(
                lambda: self._identity(node) not in (identity, None), "the copy to be found out"
            )

    # Membership.

    def join(self) -> None:
        if len(self._members) == _MOST_NODES:
            self.decommission()
        node = self._cluster.add_node()
        with self._event("join", node):
            self._supervisor.start(node)
            self._supervisor.wait_until(lambda: self._status_of(node), "the new node to join")
            self._members.append(node)
            self._cluster.set_seeds(self._members)
            self._rng.choice([self.kill, self.isolate, self.pause, self._hold])()
            self._wait_balanced()

    def decommission(self) -> None:
        node = self._spare_node()
        with self._event("decommission", node):
            result = self._run("decommission", node.flag("--listen"))
            if result.returncode != 0:
                raise ProcessError(f"roundel decommission failed:\n{result.stderr}")
            self._remove(node, signal.SIGTERM)

    def lose(self) -> None:
        """A node and its disk go for good, and its replicas must be rebuilt."""
        node = self._spare_node()
        with self._event("lose", node):
            self._remove(node, signal.SIGKILL)
            self._wait_balanced()

    def _spare_node(self) -> Server:
        if len(self._members) == 3:
            self.join()
        return self._damaged or self._any_node()

    def _remove(self, node: Server, how: signal.Signals) -> None:
        self._supervisor.stop(node, how)
        self._network.host(node).discard_disk()
        self._members.remove(node)
        self._cluster.set_seeds(self._members)
        if node is self._damaged:
            self._damaged = None

    # The ring.

    def split(self) -> None:
        """One split must succeed. Another fault then strikes during a second, which may fail."""
        with self._event("split"), ThreadPoolExecutor(1) as pool:
            # A partition that is moving refuses.
            self._supervisor.wait_until(
                lambda: self._run("split", self._busy_partition()).returncode == 0, "a split"
            )
            second = pool.submit(self._cluster.run, "split", self._busy_partition(), check=False)
            time.sleep(self._rng.uniform(0, 0.05))
            self._rng.choice([self.kill, self.kill_all, self.pause, self.isolate])()
            self._supervisor.wait_until(second.done, "roundel split")
            second.result()

    def _busy_partition(self) -> str:
        """Any may be drawn, but most often one that the clients are using."""
        ring = self._supervisor.wait_until(self._cluster.ring, "the ring")
        [chosen] = self._rng.choices(ring, [1 + each["units_per_second"] for each in ring])
        return str(chosen["id"])

    # What they share.

    def _any_node(self) -> Server:
        return self._rng.choice(self._members)

    def _all_but(self, side: list[Server]) -> list[Server]:
        return [server for server in self._members + self._cluster.routers if server not in side]

    def _hold(self) -> None:
        self._supervisor.wait(self._rng.uniform(1, 6))

    def _hold_with_company(self) -> None:
        self._hold()
        if self._rng.random() < 0.4:
            self._rng.choice([self.kill, self.pause])()

    def _status_of(self, node: Server) -> NodeStatus | None:
        """None unless it is up."""
        status = self._cluster.status()
        up = {n["address"]: n for n in status["nodes"] if n["state"] == "up"} if status else {}
        return up.get(node.flag("--listen"))

    def _identity(self, node: Server) -> str | None:
        status = self._status_of(node)
        return status["id"] if status else None

    def _wait_balanced(self) -> None:
        self._supervisor.wait_until(
            lambda: (status := self._cluster.status()) and is_balanced(status, self._members),
            "the cluster to heal",
        )

    def _run(self, *arguments: str) -> CompletedProcess[str]:
        """Runs a long command, while the servers are looked after."""
        with ThreadPoolExecutor(1) as pool:
            command = pool.submit(self._cluster.run, *arguments, check=False)
            self._supervisor.wait_until(command.done, f"roundel {arguments[0]}")
            return command.result()

    @contextlib.contextmanager
    def _event(self, kind: str, *targets: Server) -> Iterator[None]:
        names = " ".join(target.log.stem for target in targets)
        event = Event(kind, names, self._clock(), self._clock())
        self.events.append(event)
        print(f"{event.start:8.1f} s  {kind} {names}".rstrip(), flush=True)
        try:
            yield
        finally:
            event.end = self._clock()

    def _note_exit(self, server: Server) -> None:
        with self._event("exit", server):
            pass


KINDS: dict[str, Callable[[Faults], None]] = {
    "kill": Faults.kill,
    "kill-all": Faults.kill_all,
    "kill-router": Faults.kill_router,
    "restart": Faults.restart,
    "pause": Faults.pause,
    "isolate": Faults.isolate,
    "one-way": Faults.one_way,
    "cut-link": Faults.cut_link,
    "lossy": Faults.lossy,
    "low-disk": Faults.low_disk,
    "full-disk": Faults.full_disk,
    "flip": Faults.flip,
    "old-copy": Faults.old_copy,
    "join": Faults.join,
    "decommission": Faults.decommission,
    "lose": Faults.lose,
    "split": Faults.split,
}


def flip_bytes(data_dir: Path, rng: random.Random) -> None:
    """Flips a few bytes in each of a stopped node's table files and write-ahead logs."""
    for path in sorted((data_dir / "rocksdb").iterdir()):
        if path.suffix in (".sst", ".log"):
            content = bytearray(path.read_bytes())
            # A log ends in zeros that are not in use yet.
            used = len(content.rstrip(b"\0"))
            for offset in rng.sample(range(used), min(used, 4)):
                content[offset] ^= 1 << rng.randrange(8)
            path.write_bytes(content)
