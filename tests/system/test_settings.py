"""`roundel cluster show` and `roundel cluster set`, on a running cluster."""

import json

import grpc
import pytest

from api_table import Table, invalid, provisioned, sized
from harness import api, connect, error_detail
from local_cluster import start_all, wait_until

KEY = {"pk": "k"}
YEAR = 365 * 86_400
DEFAULTS = {
    "read_unit_bytes": 1024, "burst_seconds": 300, "no_throttle": False,
    "stream_retention_seconds": 86_400, "dead_after_seconds": 300, "scrub_every_seconds": 86_400,
    "split_size_bytes": 256 << 20, "no_auto_split": False, "recovery_period_seconds": 0,
}
OF_SHARED_DEV = DEFAULTS | {"no_auto_split": True}


def shown(run):
    return json.loads(run("cluster", "show", "--json").stdout)


def test_show_names_each_setting_as_its_flag_does(roundel):
    assert shown(roundel) == OF_SHARED_DEV
    assert dict(map(str.split, roundel("cluster", "show").stdout.splitlines())) == {
        "read-unit-bytes": "1024", "burst-seconds": "300", "no-throttle": "false",
        "stream-retention": "86400", "dead-after": "300", "scrub-every": "86400",
        "split-size": "256MiB", "no-auto-split": "true", "default-recovery": "off",
    }


def test_a_change_leaves_the_other_settings_and_survives_a_restart(make_cluster):
    cluster = make_cluster(routers=1, init_flags=("--partitions", 4))
    expected = dict(DEFAULTS)
    for flags, change in [
        (("--read-unit-bytes", 4096), {"read_unit_bytes": 4096}),
        (("--burst-seconds", 0), {"burst_seconds": 0}),
        (("--no-throttle", "--no-auto-split"), {"no_throttle": True, "no_auto_split": True}),
        (("--stream-retention", 60), {"stream_retention_seconds": 60}),
        (("--dead-after", 600), {"dead_after_seconds": 600}),
        (("--scrub-every", YEAR), {"scrub_every_seconds": YEAR}),
        (("--split-size", "8GiB"), {"split_size_bytes": 8 << 30}),
        (("--throttle",), {"no_throttle": False}),
    ]:
        expected |= change
        assert json.loads(cluster.run("cluster", "set", *flags, "--json").stdout) == expected
    assert cluster.status().items() >= expected.items()

    servers = cluster.nodes + cluster.routers
    for server in servers:
        server.kill()
    start_all(servers)
    cluster.wait_healthy()
    assert shown(cluster.run) == expected


def test_the_read_unit_and_throttling_change_for_every_router(cluster):
    stub = connect(cluster.routers[1])
    metered, poor = Table(stub), Table(stub, throughput=provisioned(1, 1))
    metered.put(sized(3000, **KEY))

    def read_units():
        return metered.get(KEY, consistent_read=True).consumed_capacity.units

    def throttled():
        try:
            poor.put(sized(400 * 1024, **KEY))
        except grpc.RpcError as error:
            assert error_detail(error).name == "ProvisionedThroughputExceededException"
            return True
        return False

    assert read_units() == 3
    cluster.run("cluster", "set", "--read-unit-bytes", 4096)
    wait_until(lambda: read_units() == 1, "the new read unit")

    wait_until(throttled, "throttling")
    cluster.run("cluster", "set", "--no-throttle")
    wait_until(lambda: not throttled(), "throttling to end")
    assert not any(throttled() for _ in range(5))
    cluster.run("cluster", "set", "--throttle")
    wait_until(throttled, "throttling to begin again")


def test_a_smaller_split_size_splits_what_is_there(make_cluster):
    cluster = make_cluster(routers=1, node_flags=("--threads", 1), init_flags=("--partitions", 3))
    table = Table(connect(cluster.routers[0]))
    items = [sized(20_000, pk=f"{n:03}") for n in range(240)]
    table.load(items)

    def sizes():
        return [partition["bytes"] for partition in cluster.ring()]

    wait_until(lambda: sum(sizes()) == 240 * 20_000, "the sizes")
    assert max(sizes()) > 1 << 20
    cluster.run("cluster", "set", "--split-size", "1MiB")
    wait_until(lambda: max(now := sizes()) <= 1 << 20 and sum(now) == 240 * 20_000, "the splits")
    assert sorted(table.items(), key=lambda item: item["pk"]) == items


def test_a_shorter_retention_trims_the_records_that_are_there(make_dev):
    stub = connect(make_dev("--nodes", 1, "--partitions", 1, "--no-auto-split"))
    table = Table(stub, stream_view=api.STREAM_VIEW_KEYS_ONLY)
    table.put(KEY)

    def start():
        request = api.DescribeStreamRequest(stream={"table_name": table.name})
        return stub.DescribeStream(request).shards[0].starting_sequence_number

    before = start()
    stub.UpdateSettings(api.UpdateSettingsRequest(stream_retention_seconds=1))
    wait_until(lambda: start() > before, "the trimming")


@pytest.mark.parametrize("field, value", [
    ("read_unit_bytes", 0), ("read_unit_bytes", (1 << 20) + 1), ("burst_seconds", 86_401),
    ("stream_retention_seconds", 0), ("stream_retention_seconds", YEAR + 1),
    ("dead_after_seconds", 3), ("dead_after_seconds", YEAR + 1),
    ("scrub_every_seconds", 0), ("scrub_every_seconds", YEAR + 1),
    ("split_size_bytes", 0), ("split_size_bytes", (1 << 20) - 1),
])
def test_a_value_out_of_range_is_refused_with_all_that_came_with_it(stub, roundel, field, value):
    with invalid() as failure:
        stub.UpdateSettings(api.UpdateSettingsRequest(no_throttle=True, **{field: value}))
    assert field.replace("_", "") in failure.message.lower().replace("_", "")
    assert shown(roundel) == OF_SHARED_DEV


@pytest.mark.parametrize("flags, cause", [
    ((), "give a setting to change"),
    (("--json",), "give a setting to change"),
    (("--throttle", "--no-throttle"), "both on and off"),
    (("--auto-split", "--no-auto-split"), "both on and off"),
    (("--split-size", "1023KiB"), "--split-size"),
    (("--dead-after", 3), "--dead-after"),
    (("--partitions", 64), "--partitions"),
])
def test_set_refuses_flags_that_make_no_sense(roundel, flags, cause):
    refused = roundel("cluster", "set", *flags, check=False)
    assert refused.returncode != 0 and cause in refused.stderr
    assert shown(roundel) == OF_SHARED_DEV
