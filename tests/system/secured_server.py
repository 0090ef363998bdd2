"""A server that asks for keys, for the tests of who may do what."""

import contextlib
import dataclasses
import json
import re

from local_cluster import ROOT, dev_server, reserve_address, run, wait_until
from operation_needs import (
    ADMIN, BACKUP, READ, TABLE, WRITE, console_needs, grpc_needs, http_needs,
)
from secure_harness import ConsoleDoor, HttpsDoor, Key, PipelineDoor, UnaryDoor

DENIED = "AccessDeniedException"
OTHER_TABLE = "bank-ledger"
ROLES = {READ: "read-only", WRITE: "read-write", ADMIN: "admin", BACKUP: "backup"}
GRANTS = {
    "read-only": (READ, ""),
    "read-write": (WRITE, ""),
    "admin": (ADMIN, ""),
    "shop read-only": (READ, "shop-"),
    "shop read-write": (WRITE, "shop-"),
    "shop admin": (ADMIN, "shop-"),
    "backup": (BACKUP, ""),
    "shop backup": (BACKUP, "shop-"),
    "another prefix": (ADMIN, "bank-"),
}


def tenant_policy():
    """The first example in the manual."""
    manual = (ROOT / "docs/policies.md").read_text()
    return json.loads(re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1])


class Secured:
    """A `roundel dev` with TLS and two tables, keys for GRANTS, and keys that it refuses."""

    def __init__(self, server, certs):
        self.server, self.certs = server, certs
        self.doors = {"unary": UnaryDoor(server, certs), "pipeline": PipelineDoor(server, certs),
                      "http": HttpsDoor(server, certs), "console": ConsoleDoor(server, certs)}
        self.root = None
        self.root = self.create_key(ADMIN)
        self.keys = {name: self.create_key(*grant) for name, grant in GRANTS.items()} | {
            "no key": None,
            "revoked": self.create_key(ADMIN),
            "unknown": dataclasses.replace(self.root, id="A" * 20),
            "wrong secret": dataclasses.replace(self.root, secret=self.root.secret[:-1]),
        }
        self.revoke(self.keys["revoked"])
        self.backups = {name: self._create_table(name) for name in (TABLE, OTHER_TABLE)}
        self.needs = self._list_needs()

    def run(self, *arguments, key=None, check=True):
        key = key or self.root
        return run(*arguments, "--endpoint", self.server.address, "--ca", self.certs / "ca.pem",
                   *(key.flags if key else ()), check=check)

    def call(self, operation, key=None, door="unary", **request):
        error, answer = self.doors[door].call(key or self.root, operation, request)
        assert error is None, answer
        return answer

    def create_key(self, role, prefix=""):
        made = self.run("key", "create", "--role", ROLES[role], "--prefix", prefix)
        return Key.parse(made.stdout)

    def key_with(self, policy, name="", **more):
        made = self.call("CreateKey", policy=json.dumps(policy), name=name, **more)
        return Key(made["key"]["id"], made["secret"])

    def revoke(self, key):
        self.run("key", "revoke", key.id)

    def state(self):
        """What a refused request must leave as it is."""
        keys = [key | {"last_used_unix_millis": 0} for key in self.call("ListKeys")["keys"]]
        return (self.call("Scan", table_name=TABLE, consistent_read=True), keys,
                self.call("ListTables"), self.call("ListBackups"))

    def _create_table(self, name):
        self.call("CreateTable", table_name=name, partition_key={"name": "pk", "type": 1},
                  deletion_protection=True, stream_view="STREAM_VIEW_KEYS_ONLY")
        self.call("PutItem", table_name=name, item={"attributes": {"pk": {"s": "a"}}})
        [backup] = self.call("CreateBackup", table_names=[name], backup_name="kept")["backups"]
        named = {"backup_id": backup["backup_id"]}
        wait_until(lambda: "AVAILABLE" in self.call("DescribeBackup", **named)["backup"]["status"],
                   "the backup")
        return backup["backup_id"]

    def _list_needs(self):
        described = self.call("DescribeStream", stream={"table_name": TABLE})
        stream, shard = described["stream"]["name"], described["shards"][0]["shard_id"]
        iterator = self.call("GetShardIterator", stream=stream, shard_id=shard, type=1)
        iterator = iterator["shard_iterator"]
        table = self.call("DescribeTable", door="http", TableName=TABLE)["Table"]
        [backup] = self.call("ListBackups", door="http", TableName=TABLE)["BackupSummaries"]
        unary = list(grpc_needs(stream, shard, iterator, self.backups[TABLE]))
        http = list(http_needs(table["TableArn"], table["LatestStreamArn"], shard, iterator,
                               backup["BackupArn"]))
        return {"unary": unary, "pipeline": [pair for pair in unary if pair[0] != "Subscribe"],
                "http": http, "console": list(console_needs(unary, http))}


@contextlib.contextmanager
def secured_server(folder, *more_flags):
    certs = folder / "certs"
    run("certs", "--dir", certs)
    # With one loop, the router knows of a change once it has acknowledged it.
    flags = ("--nodes", 1, "--partitions", 2, "--threads", 1, "--certs", certs, *more_flags)
    with dev_server(folder, *flags) as server:
        server.arguments += ["--console", reserve_address()]
        yield Secured(server.start(), certs)
