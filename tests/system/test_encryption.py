"""Encryption at rest, on real processes. tests/store/encryption_test.cc has the power cuts."""

import gzip
import hashlib
import json
import os
import shutil
import tarfile

import pytest
from botocore.exceptions import ClientError

from api_table import Table, invalid
from harness import api, connect
from http_harness import boto_client, table_definition
from local_cluster import ROOT, dev_server, new_encryption_key, run, wait_until

MARKER = "Zq7xMarkerOfPlainText"
ARN = "arn:aws:kms:eu-west-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab"


def fingerprints(key_file):
    return [line.split()[1] for line in key_file.read_text().splitlines()[1:]]


def marked(first, count):
    # Random bytes between, so that no compression hides the marker.
    return [{"pk": f"{MARKER}{n:05}", MARKER: os.urandom(500) + MARKER.encode()}
            for n in range(first, first + count)]


def by_key(items):
    return sorted(items, key=lambda item: item["pk"])


def contents(*folders):
    found = {}
    for path in (path for folder in folders for path in folder.rglob("*")):
        try:
            found[path] = path.read_bytes()
        except (IsADirectoryError, FileNotFoundError):
            pass
    return found


def files_with(text, *folders):
    return [path for path, data in contents(*folders).items()
            if text.encode() in (gzip.decompress(data) if path.suffix == ".gz" else data)]


def refusal(*arguments):
    result = run(*arguments, check=False)
    assert result.returncode != 0 and len(result.stderr.splitlines()) == 1, result
    return result.stderr


def await_keys(cluster, key_file):
    cluster.wait_status(
        lambda status: all(
            (node["state"], node["encryption_keys"], node["unencrypted_bytes"])
            == ("up", fingerprints(key_file), 0) for node in status["nodes"]),
        "every node to be encrypted")


@pytest.fixture(scope="module")
def encrypted(tmp_path_factory):
    """A `roundel dev` of one node."""
    folder = tmp_path_factory.mktemp("encrypted")
    key = new_encryption_key(folder)
    with dev_server(folder, "--nodes", 1, "--encryption-key", key) as server:
        yield server.start()


def test_no_file_has_the_marker_after_a_snapshot_a_backup_a_rotation_and_a_kill(
        make_cluster, tmp_path):
    key = new_encryption_key(tmp_path)
    first_key = shutil.copy(key, tmp_path / "first.key")
    cluster = make_cluster(
        routers=1, node_flags=("--encryption-key", key, "--log-retention", "1KiB"))
    stub = connect(cluster.routers[0])
    table = Table(stub, stream_view=api.STREAM_VIEW_NEW_AND_OLD_IMAGES,
                  recovery_period_seconds=3600, encryption=api.Encryption(required=True))
    lagging = cluster.nodes[2]
    lagging.stop()
    items = marked(0, 1500)
    table.load(items)

    run("encryption", "rotate", key)
    refused = cluster.run("encryption", "retire", key, check=False)
    assert "has yet to reach" in refused.stderr and lagging.address in refused.stderr
    for node in cluster.nodes[:2]:
        node.kill()  # Whether or not it has taken up the key.
        node.start()
    lagging.start()
    await_keys(cluster, key)
    cluster.wait_healthy()
    assert sum(node.metric("roundel_snapshots_installed_total") for node in cluster.nodes) > 0
    cluster.run("encryption", "retire", key)
    await_keys(cluster, key)
    assert len(fingerprints(key)) == 1 and fingerprints(key)[0] in cluster.run("status").stdout

    stub.CreateBackup(api.CreateBackupRequest(table_names=[table.name], backup_name="inside"))
    cluster.run("backup", "--to", tmp_path / "backups", "--encryption-key", key)
    assert by_key(table.items()) == items

    assert f"the table {table.name} requires encryption" in run(
        "node", "--data-dir", tmp_path / "plain", "--listen", "127.0.0.1:0",
        "--seeds", cluster.seeds, check=False).stderr
    assert len(cluster.status()["nodes"]) == 3
    secret = cluster.run("key", "create", "--role", "admin").stdout.split("=")[-1].strip()
    for server in cluster.routers + cluster.nodes:
        server.discard()
    for text in MARKER, secret:
        assert files_with(text, *cluster.data_dirs, tmp_path / "backups") == []

    before = contents(cluster.data_dirs[0])
    start = ("node", "--data-dir", cluster.data_dirs[0], "--listen", "127.0.0.1:0",
             "--seeds", cluster.seeds)
    for flags in (), ("--encryption-key", first_key):
        said = refusal(*start, *flags)
        assert f"encrypted with the key {fingerprints(key)[0]}" in said and "damage" not in said
    assert contents(cluster.data_dirs[0]) == before


def test_a_plain_cluster_is_converted_node_by_node(make_cluster, tmp_path):
    key = new_encryption_key(tmp_path)
    cluster = make_cluster(routers=1)
    table = Table(connect(cluster.routers[0]))
    required = api.Encryption(required=True)
    items = []
    for node, folder in zip(cluster.nodes, cluster.data_dirs):
        with invalid("--encryption-key FILE"):
            table.alter(encryption=required)
        table.load(new := marked(len(items), 200))
        items += new
        cluster.wait_healthy()
        # One leaves tables, and the others logs.
        node.stop() if node is cluster.nodes[0] else node.kill()
        assert files_with(MARKER, folder)
        node.set_variables({"ROUNDEL_ENCRYPTION_KEY": str(key)}).start()
    await_keys(cluster, key)
    assert files_with(MARKER, *cluster.data_dirs) == []
    assert by_key(table.items()) == items
    wait_until(lambda: cluster.nodes[0].metric("roundel_encryption_keys") == 1, "the metric")
    wait_until(lambda: cluster.run("table", "update", table.name, "--require-encryption", "on",
                                   check=False).returncode == 0, "the catalog to hear")
    assert table.describe().table.encryption == required


def test_a_folder_of_release_0_1_0_is_encrypted_only_by_what_upgrades_it(owned, tmp_path):
    with tarfile.open(ROOT / "tests/data/format-1.tar.xz") as archive:
        archive.extractall(tmp_path)
    key = new_encryption_key(tmp_path)
    assert "roundel upgrade finish" in refusal(
        "node", "--data-dir", tmp_path / "data/node1", "--listen", "127.0.0.1:0",
        "--seeds", "127.0.0.1:1", "--encryption-key", key)
    assert files_with("artist", tmp_path / "data")
    dev = owned(dev_server(tmp_path, "--encryption-key", key)).start()
    wait_until(lambda: dev.output().count("is now encrypted") == len(os.listdir(tmp_path / "data")),
               "the conversion")
    assert files_with("artist", tmp_path / "data") == []
    assert len(run("scan", "songs", "--all", "--endpoint", dev.address).stdout.splitlines()) == 90


def test_key_files_are_private_never_overwritten_and_checked(encrypted, tmp_path):
    key = new_encryption_key(tmp_path)
    text = key.read_text()
    assert key.stat().st_mode & 0o777 == 0o600
    assert "exists" in refusal("encryption", "new-key", key) and key.read_text() == text
    key.chmod(0o640)
    run("encryption", "rotate", key)
    assert key.stat().st_mode & 0o777 == 0o640 and key.read_text().endswith(text.split("\n", 1)[1])
    assert "no node of this cluster" in refusal(
        "encryption", "retire", key, "--endpoint", encrypted.address)

    secret = text.split()[-1]
    for bad, cause in [("", "holds no key"), (secret, "line 1: it is not a key"),
                       (text.replace(secret, secret[::-1]), "does not match its fingerprint")]:
        key.write_text(bad)
        said = refusal("dev", "--data-dir", tmp_path / "never", "--encryption-key", key)
        assert cause in said and secret not in said
    assert not (tmp_path / "never").exists()


def test_sse_specification_round_trips(encrypted):
    aws = boto_client(encrypted.http_address)

    def key_of(name):
        described = aws.describe_table(TableName=name)["Table"].get("SSEDescription")
        assert not described or (described["Status"], described["SSEType"]) == ("ENABLED", "KMS")
        return described and described["KMSMasterKeyArn"]

    aws.create_table(**table_definition("sse"), SSESpecification={
        "Enabled": True, "SSEType": "KMS", "KMSMasterKeyId": ARN})
    assert key_of("sse") == ARN
    described = connect(encrypted).DescribeTable(api.DescribeTableRequest(table_name="sse"))
    assert described.table.encryption == api.Encryption(required=True, kms_key=ARN)

    backup = aws.create_backup(TableName="sse", BackupName="one")["BackupDetails"]["BackupArn"]

    def available():
        found = aws.describe_backup(BackupArn=backup)["BackupDescription"]
        return found["BackupDetails"]["BackupStatus"] == "AVAILABLE" and found

    features = wait_until(available, "the backup")["SourceTableFeatureDetails"]
    assert features["SSEDescription"]["KMSMasterKeyArn"] == ARN
    aws.restore_table_from_backup(BackupArn=backup, TargetTableName="kept")
    aws.restore_table_from_backup(
        BackupArn=backup, TargetTableName="off", SSESpecificationOverride={"Enabled": False})
    assert (key_of("kept"), key_of("off")) == (ARN, None)

    prefix = "arn:aws:kms:us-east-1:123456789012:"
    for asked, arn in [({"Enabled": True}, prefix + "alias/aws/dynamodb"),
                       ({"Enabled": True, "KMSMasterKeyId": "alias/a"}, prefix + "alias/a"),
                       ({"Enabled": True, "KMSMasterKeyId": "12ab"}, prefix + "key/12ab"),
                       ({"Enabled": False}, None)]:
        aws.update_table(TableName="sse", SSESpecification=asked)
        assert key_of("sse") == arn
    for cause, asked, more in [
        ("must be the only operation", {"Enabled": True}, {"TableClass": "STANDARD"}),
        ("AES256 is not supported", {"Enabled": True, "SSEType": "AES256"}, {}),
        ("if Enabled is false", {"Enabled": False, "KMSMasterKeyId": ARN}, {}),
        ("longer than", {"Enabled": True, "KMSMasterKeyId": "k" * 2049}, {}),
    ]:
        with pytest.raises(ClientError, match=cause):
            aws.update_table(TableName="sse", SSESpecification=asked, **more)


def test_an_encrypted_backup_needs_its_key_and_shows_any_change(encrypted, roundel, stub, tmp_path):
    key, place = new_encryption_key(tmp_path), tmp_path / "backups"
    old_key = shutil.copy(key, tmp_path / "old.key")
    table = Table(connect(encrypted), recovery_period_seconds=3600,
                  encryption=api.Encryption(required=True))
    back_up = ("backup", "--to", place, "--table", table.name, "--incremental",
               "--endpoint", encrypted.address)
    items = []
    for turn in range(3):
        table.load(new := marked(len(items), 300))
        items += new
        if turn == 2:
            run("encryption", "rotate", key)
        run(*back_up, "--encryption-key", key)
    assert "are encrypted; give --encryption-key" in refusal(*back_up)
    listed = [json.loads(line) for line in
              run("backup", "list", "--from", place, "--json").stdout.splitlines()]
    newer, older = fingerprints(key)
    assert [(each["kind"], each["encryption_key"]) for each in listed] == [
        ("full", older), ("incremental", older), ("full", newer)]
    assert files_with(MARKER, place) == []

    check = ("restore", "--check", "--from", place)
    for flags in (), ("--encryption-key", old_key):
        said = refusal(*check, *flags)
        assert f"encrypted with the key {newer}" in said and "damage" not in said

    # Into a cluster that does not encrypt.
    restore = ("restore", "--from", place / listed[1]["name"], "--encryption-key", key,
               "--prefix", "unsealed.")
    assert "does not encrypt" in roundel(*restore, check=False).stderr
    roundel(*restore, "--allow-unencrypted")
    table.stub, table.name = stub, "unsealed." + table.name
    assert by_key(table.items()) == items[:600]
    table.drop()

    newest = place / listed[2]["name"]
    [sealed] = newest.glob("*.items.gz.enc")
    good, chunk = sealed.read_bytes(), (64 << 10) + 16
    for bad in (good[:20] + bytes([good[20] ^ 1]) + good[21:], good[:48 + chunk], good + b"\0",
                good[:48] + good[48 + chunk:48 + 2 * chunk] + good[48 + chunk:], b"",
                next((place / listed[0]["name"]).glob("*.enc")).read_bytes()):
        sealed.write_bytes(bad)
        assert "not as it was when it was encrypted" in refusal(*check, "--encryption-key", key)
    sealed.write_bytes(good)
    run(*check, "--encryption-key", key)

    # The checksum needs no key, so anybody can renew it.
    path = newest / "manifest.json"
    original = path.read_text().replace(json.loads(path.read_text())["sha256"], "0" * 64)
    for old, new, cause in [('"records": "900"', '"records": "0"', "without its key"),
                            (newer, "", "is not encrypted")]:
        forged = original.replace(old, new)
        assert forged != original
        path.write_text(forged.replace("0" * 64, hashlib.sha256(forged.encode()).hexdigest()))
        assert cause in refusal(*check, "--encryption-key", key)


def test_a_router_with_a_key_encrypts_scheduled_backups(s3, owned, tmp_path):
    key, place = new_encryption_key(tmp_path), f"s3://{s3.new_bucket()}/sealed"
    dev = dev_server(tmp_path, "--nodes", 1, "--encryption-key", key).set_variables(s3.env)
    Table(connect(owned(dev).start())).load(marked(0, 10))
    run("backup", "schedule", "--to", place, "--every", "1h", "--keep", "1d",
        "--endpoint", dev.address)
    check = ("restore", "--check", "--from", place)
    wait_until(lambda: "10 items" in run(
        *check, "--encryption-key", key, env=s3.env, check=False).stdout, "a backup")
    assert "is encrypted with" in run(*check, env=s3.env, check=False).stderr
