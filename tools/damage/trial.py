"""A small cluster that is started again and again from the same folders, one of them damaged."""

import contextlib
import random
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from chaos.client import RETRYABLE, Client, Patience
from damage.ways import Damage, damages
from local_cluster import PATIENCE, Cluster, ProcessError, encryption_flags, is_balanced

KEYS = 120
BALANCE = {"pk": {"S": "balance"}}
# How long the damaged node is left alone with the one that lags, in seconds.
SECONDS_WITHOUT_WITNESS = 4

Item = dict[str, dict[str, str]]


class WrongAnswer(Exception):
    pass


class Trial:
    """The last writes are on the victim and a witness. The third node lags, so until the witness
    starts, only the victim's own checks stand between the damage and a wrong answer."""

    def __init__(self, folder: Path, seed: int, encrypted: bool = False) -> None:
        self._folder = folder
        self._rng = random.Random(seed)
        self._cluster = Cluster(
            folder, routers=1,
            node_flags=("--memory", "64MiB", *encryption_flags(folder, encrypted)),
            init_flags=("--partitions", 2, "--no-auto-split"))
        self._victim, self._witness, self._lagging = self._cluster.nodes
        self._servers = [*self._cluster.nodes, *self._cluster.routers]
        self.items: dict[str, Item] = {}
        self._fill()

    def damages(self) -> Iterator[Damage]:
        return damages(self._folder / "saved/node0", self._folder / "earlier", self._rng)

    def run(self, damage: Damage) -> str:
        """Raises unless all answers are right and the cluster heals. Says how the victim did."""
        data_dir = self._cluster.data_dirs[0]
        for node, folder in zip(self._cluster.nodes, self._cluster.data_dirs):
            node.log.unlink()
            shutil.rmtree(folder)
            shutil.copytree(self._folder / "saved" / folder.name, folder)
        damage.apply(data_dir)

        with contextlib.ExitStack() as running:
            for server in self._servers:
                running.callback(server.discard)
            for server in self._victim, self._lagging, *self._cluster.routers:
                server.spawn()
            self._cluster.routers[0].wait_ready()
            self._read_without_witness()
            self._witness.spawn()
            self._heal()
        said = self._victim.log.read_text(errors="replace")
        if "joining as a new node" in said:
            return "replaced"
        return "salvaged" if (data_dir / "damaged").exists() else "unharmed"

    def _fill(self) -> None:
        """Each start makes table files, which hold what later ones overwrite and delete."""
        with self._cluster as cluster:
            cluster.run("table", "create", "items", "--hash", "pk:S")
            for generation in range(2):
                self._write()
                self._victim.stop()
                if generation == 0:
                    shutil.copytree(cluster.data_dirs[0], self._folder / "earlier")
                self._victim.start()
                cluster.wait_healthy()
            self._lagging.stop()
            self._write()
            if self._rng.randrange(2):  # Or else it stops cleanly, with the rest.
                self._victim.kill()
        for folder in cluster.data_dirs:
            shutil.copytree(folder, self._folder / "saved" / folder.name)

    def _write(self) -> None:
        for key in (f"key{i}" for i in self._rng.sample(range(KEYS), KEYS // 2)):
            if self.items.pop(key, None) and self._rng.random() < 0.3:
                self._call("DeleteItem", Key={"pk": {"S": key}})
            else:
                self.items[key] = {"pk": {"S": key}, "text": {"S": self._rng.randbytes(200).hex()}}
                self._call("PutItem", Item=self.items[key])
        self.items["balance"] = self._add_one()

    def _read_without_witness(self) -> None:
        give_up = time.monotonic() + SECONDS_WITHOUT_WITNESS
        while time.monotonic() < give_up and "damaged" not in self._victim.output():
            if self._scan_answers():
                return

    def _heal(self) -> None:
        give_up = time.monotonic() + PATIENCE
        while not (self._scan_answers() and self._is_whole()):
            if time.monotonic() > give_up:
                raise ProcessError("the cluster did not become whole")
            # As a supervisor would. A crash is not a way to report damage.
            if (status := self._victim.poll()) is not None:
                if status < 0 or "damaged" not in self._victim.output():
                    raise ProcessError(f"the node exited with {status}:\n{self._victim.output()}")
                self._victim.spawn()
            time.sleep(0.2)
        expected = int(self.items["balance"]["n"]["N"]) + 1
        if (balance := int(self._add_one()["n"]["N"])) != expected:
            raise WrongAnswer(f"adding 1 gave {balance}, and not {expected}")

    def _is_whole(self) -> bool:
        status = self._cluster.status()
        if not status or not is_balanced(status, self._cluster.nodes):
            return False
        # It reads every row of every replica, and so finds the damage that no request has met.
        verified = self._cluster.run("verify", "--timeout", 2, "--no-retry", check=False)
        if "differ" in verified.stdout:
            raise WrongAnswer(verified.stdout)
        return verified.returncode == 0

    def _scan_answers(self) -> bool:
        """Raises if the answer is wrong. All the items fit in one page."""
        page = self._try("Scan", Patience(attempt=0.5), ConsistentRead=True)
        if page is None:
            time.sleep(0.1)
            return False
        found = {item["pk"]["S"]: item for item in page["Items"]}
        wrong = sorted(key for key in found | self.items if found.get(key) != self.items.get(key))
        if wrong:
            raise WrongAnswer(f"a scan was wrong about {len(wrong)} items, such as {wrong[0]}")
        return True

    def _add_one(self) -> Item:
        item: Item = self._call(
            "UpdateItem", Key=BALANCE, UpdateExpression="ADD n :one",
            ExpressionAttributeValues={":one": {"N": "1"}}, ReturnValues="ALL_NEW")["Attributes"]
        return item

    def _call(self, operation: str, **request: object) -> dict[str, Any]:
        body = self._try(operation, Patience(attempt=15, retries=60), **request)
        if body is None:
            raise ProcessError(f"{operation} got no answer")
        return body

    def _try(self, operation: str, patience: Patience, **request: object) -> dict[str, Any] | None:
        client = Client([self._cluster.routers[0].http_address], patience, random.Random())
        with contextlib.closing(client):
            reply = client.call(operation, {"TableName": "items", **request})
        if set(reply.errors) - RETRYABLE:
            raise WrongAnswer(f"{operation} gave {reply.errors[-1]}")
        return reply.body if reply.outcome == "ok" else None
