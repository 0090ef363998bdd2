"""Upgrades a cluster of the last release under load, as docs/operations.md tells operators to.

scripts/check-upgrade runs it. The exit status is 1 if a request fails or is answered wrongly, if
replicas differ, if a partition splits before the upgrade is finished or none does after, or if the
old release is not turned away at the end.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from chaos.load import Load
from chaos.targets import Figure, load_figures, report, strict_load
from local_cluster import BINARY, Cluster, ProcessError, Server, run, wait_until

# A short log, so that a node that restarts is sent snapshots by the other release.
NODE_FLAGS = ("--memory", "64MiB", "--log-retention", "4KiB")
PARTITIONS = 4
OPERATIONS_PER_STEP = 300


def expect(holds: bool, what: str) -> None:
    if not holds:
        raise ProcessError(f"expected {what}")


def verify(cluster: Cluster) -> str:
    """With so short a log, a replica that lags for a moment is left out until it has a snapshot."""
    def agreement() -> str | None:
        result = cluster.run("verify", check=False)
        expect("replicas differ" not in result.stderr, f"replicas to agree:\n{result.stdout}")
        return result.stdout if result.returncode == 0 else None

    return wait_until(agreement, "`roundel verify` to check every replica")


class Upgrade:
    """Takes each step under load, with a table whose index and stream both releases keep up."""

    def __init__(self, cluster: Cluster, load: Load) -> None:
        self._cluster = cluster
        self._load = load
        self._serving = list(cluster.routers)
        self._songs = 0
        cluster.run("table", "create", "songs", "--hash", "id:N", "--stream", "new", "--ttl", "due",
                    "--global-index", "by_year,hash=year:N")

    def restart(self, node: Server, binary: Path) -> None:
        node.stop()
        self._work()
        node.binary = binary
        node.start()
        self._cluster.wait_healthy()
        self._work()
        verify(self._cluster)

    def replace_router(self, old: Server) -> None:
        self._cluster.binary = BINARY
        new = self._cluster.add_router().start()
        self._serving = [new, *(router for router in self._serving if router is not old)]
        self._load.use_routers(self._serving)
        # Commands go through the first.
        self._cluster.routers.sort(key=lambda router: router is not new)
        self._work()
        old.stop()

    def finish(self) -> str:
        """Why it was refused; empty if it was not."""
        refusal = self._cluster.run("upgrade", "finish", check=False).stderr
        self._work()
        return refusal

    def split(self, partition: int) -> str:
        """Why it was refused; empty if it was not."""
        refusal = self._cluster.run("split", partition, check=False).stderr
        self._work()
        return refusal

    def missing_songs(self) -> int:
        def count(*arguments: str) -> int:
            return len(self._cluster.run("scan", "songs", "--all", *arguments).stdout.splitlines())

        return 2 * self._songs - count("--consistent") - count("--index", "by_year")

    def _work(self) -> None:
        self._songs += 1
        self._cluster.run("put", "songs", json.dumps({"id": self._songs, "year": 1965}))
        self._load.wait_for_progress(OPERATIONS_PER_STEP)


def turn_away_old(cluster: Cluster, old: Path, folder: Path) -> None:
    node = cluster.nodes[0]
    node.stop()
    said = run(*node.arguments, binary=old, check=False).stderr
    print(f"The old release on an upgraded folder: {said.strip()}")
    expect("run a newer Roundel" in said, "the old release to refuse an upgraded folder")
    node.start()

    def warnings() -> list[str]:
        lines = "".join(member.output() for member in cluster.nodes).splitlines()
        return [line for line in lines if "turning away" in line]

    joining = Server(folder / "old.log", "node", "--data-dir", folder / "empty",
                     "--listen", "127.0.0.1:0", "--seeds", cluster.seeds, binary=old)
    with joining.start():
        print("The cluster, of an old node that would join:", wait_until(warnings, "a warning")[0])
        status = cluster.wait_balanced(cluster.nodes)
        expect(len(status["nodes"]) == len(cluster.nodes), "the old node not to join")


def figures(old: Path, folder: Path) -> Iterator[Figure]:
    init_flags = ("--partitions", PARTITIONS)
    with Cluster(folder, node_flags=NODE_FLAGS, init_flags=init_flags, binary=old) as cluster:
        first, second, third = cluster.nodes
        one_router, other_router = cluster.routers
        with strict_load(cluster, rate=200) as load:
            upgrade = Upgrade(cluster, load)
            upgrade.restart(first, BINARY)
            upgrade.replace_router(one_router)
            upgrade.restart(second, BINARY)
            expect(third.address in upgrade.finish(), "an old node to hold up the upgrade")
            upgrade.restart(first, old)
            upgrade.restart(first, BINARY)
            upgrade.restart(third, BINARY)
            print(cluster.run("upgrade", "status").stdout)
            expect("A router" in upgrade.finish(), "an old router to hold up the upgrade")
            upgrade.replace_router(other_router)
            expect("upgrade finish" in upgrade.split(1), "a split to be refused at level 1")
            expect(len(cluster.ring()) == PARTITIONS, "no partition to split at level 1")
            expect(upgrade.finish() == "", "the upgrade to finish")
            level = json.loads(cluster.run("upgrade", "status", "--json").stdout)["level"]
            expect(level == 2, "level 2")
            for partition in range(1, PARTITIONS + 1):
                # It refuses while the cluster itself is splitting it.
                wait_until(lambda: not upgrade.split(partition), f"partition {partition} to split")
            expect(len(cluster.ring()) >= 2 * PARTITIONS, "every partition to have split")
            turn_away_old(cluster, old, folder)
        yield from load_figures("upgrade", load)
        yield Figure("upgrade: items or index entries missing", upgrade.missing_songs(), at_most=0)
        print(verify(cluster), end="")


def main() -> None:
    if not BINARY.exists():
        sys.exit(f"scripts/check-upgrade: {BINARY} is missing; run scripts/build")
    with tempfile.TemporaryDirectory() as folder:
        report(figures(Path(sys.argv[1]), Path(folder)))


if __name__ == "__main__":
    main()
