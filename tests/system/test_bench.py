"""`roundel bench` and the scripts that compare do what they report. No test judges a speed."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import api, connect, create_table, from_item, to_item
from local_cluster import BINARY, PATIENCE, ROOT, reserve_address, run, wait_until

TARGETS = ["grpc", "stream", "http"]


def door(server, target):
    return server.http_address if target == "http" else server.address


def bench(endpoint, flags, check=True):
    return run("bench", "--endpoint", endpoint, *flags.split(), check=check)


def report_of(endpoint, flags, check=True):
    """The report of a run that ends by its count of operations, unless `flags` say otherwise."""
    limit = "" if "--seconds" in flags else f"--seconds {PATIENCE}"
    result = bench(endpoint, f"--json {limit} {flags}", check)
    report = json.loads(result.stdout)
    assert (result.returncode != 0) == (report["failed"] > 0)
    return report


def count_items(stub, table):
    request = api.ScanRequest(table_name=table, select=api.SELECT_COUNT, consistent_read=True)
    count = 0
    while True:
        page = stub.Scan(request)
        count += page.count
        if not page.HasField("continuation"):
            return count
        request.continuation.CopyFrom(page.continuation)


def counter(stub, table):
    key = to_item({"pk": "counter"})
    item = stub.GetItem(api.GetItemRequest(table_name=table, key=key, consistent_read=True)).item
    return from_item(item).get("n", 0)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("workload, kinds", [
    ("a", {"read", "update"}),
    ("b", {"read", "update"}),
    ("c", {"read"}),
    ("d", {"read", "insert"}),
    ("e", {"scan", "insert"}),
    ("f", {"read", "read_modify_write"}),
    ("get", {"read"}),
])
def test_preloads_a_new_table_and_runs(dev, stub, target, workload, kinds):
    table = f"bench_{target}_{workload}"
    report = report_of(
        door(dev, target),
        f"--target {target} --workload {workload} --table {table} --keys 50 --operations 200",
    )
    done = {kind: operation["succeeded"] for kind, operation in report["operations"].items()}
    assert done.keys() == kinds and all(done.values())
    assert sum(done.values()) == report["succeeded"] == 200
    assert count_items(stub, table) == 50 + done.get("insert", 0)
    # An item of the default size is one unit.
    assert report["write_units"] == 200 - done.get("read", 0) - done.get("scan", 0)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("workload", ["query", "reverse"])
def test_a_query_reads_a_hundred_items_in_either_direction(dev, target, workload):
    report = report_of(
        door(dev, target),
        f"--target {target} --workload {workload} --table bench_{target}_{workload} --keys 200 "
        "--operations 10",
    )
    assert 95 < report["read_units"] / 10 <= 100


@pytest.mark.parametrize("flags, units", [("", 3), ("--eventual", 1.5)])
def test_reads_as_strongly_as_asked(dev, stub, flags, units):
    report = report_of(
        dev.address,
        f"--workload get --table {create_table(stub)} --keys 1 --value-bytes 3000 --operations 10 "
        + flags,
    )
    assert report["read_units"] == 10 * units


@pytest.mark.parametrize("target", TARGETS)
def test_counts_each_add_once_over_two_routers(cluster, target):
    endpoints = ",".join(door(router, target) for router in cluster.routers)
    report = report_of(endpoints, f"--target {target} --workload counter --operations 500")
    assert report["succeeded"] == counter(connect(cluster.routers[0]), "bench") == 500


def test_fixed_rate_sends_its_schedule_and_shows_progress(dev, stub):
    table = create_table(stub)
    result = bench(dev.address, f"--workload counter --table {table} --rate 20 --seconds 1.5")
    assert counter(stub, table) == 30
    assert "a second   p50" in result.stderr
    assert ["add", "30"] in [line.split()[:2] for line in result.stdout.splitlines()]


@pytest.mark.parametrize("target", TARGETS)
def test_a_missing_item_fails_the_run(dev, stub, target):
    flags = f"--target {target} --table {create_table(stub)} --workload get --no-preload"
    report = report_of(door(dev, target), f"{flags} --operations 20", check=False)
    assert (report["succeeded"], report["errors"]) == (0, {"MissingItem": 20})


@pytest.mark.parametrize("target", TARGETS)
def test_throttles_are_counted_apart(make_dev, target):
    server = make_dev("--burst-seconds", 1)
    slow = api.Throughput(billing_mode=api.BILLING_MODE_PROVISIONED, read_units=1, write_units=1)
    table = create_table(connect(server), throughput=slow)
    report = report_of(
        door(server, target), f"--target {target} --table {table} --workload put --operations 300"
    )
    assert report["throttled"] == 300 - report["succeeded"] > 0
    assert report["write_units"] == report["succeeded"]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_ends_with_failures_when_its_server_is(make_dev, target, fault):
    server = make_dev()
    stub = connect(server)
    table = create_table(stub)
    flags = f"--target {target} --table {table} --workload counter --seconds 3 --timeout 2"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(report_of, door(server, target), flags, check=False)
        wait_until(lambda: counter(stub, table) > 0, "the load to begin")
        if fault == "killed":
            server.kill()
        else:
            os.kill(server.pid, signal.SIGSTOP)
    if fault == "frozen":
        server.kill()
    report = running.result()
    assert report["failed"] == sum(report["errors"].values()) > 0
    if fault == "frozen":
        assert list(report["errors"]) == ["Timeout" if target == "http" else "DEADLINE_EXCEEDED"]


@pytest.mark.parametrize("target", TARGETS)
def test_moves_more_than_a_window_at_once(dev, stub, target):
    table = create_table(stub)
    report = report_of(door(dev, target), f"--target {target} --table {table} --workload a "
                       "--keys 40 --value-bytes 400000 --concurrency 24 --operations 80")
    assert report["succeeded"] == 80 and count_items(stub, table) == 40


@pytest.mark.parametrize("target", TARGETS)
def test_goes_on_when_its_router_is_back(cluster, target):
    router, stub = cluster.routers[0], connect(cluster.routers[1])
    table = create_table(stub)
    flags = f"--target {target} --table {table} --workload counter --rate 200 --seconds {PATIENCE}"
    with subprocess.Popen([BINARY, "bench", "--endpoint", door(router, target), *flags.split()],
                          stderr=subprocess.DEVNULL) as generator:
        try:
            wait_until(lambda: counter(stub, table) > 0, "the load to begin")
            router.restart()
            before = counter(stub, table)
            wait_until(lambda: counter(stub, table) > before + 64, "the load to go on")
        finally:
            generator.kill()


@pytest.mark.parametrize("target", ["grpc", "stream"])
def test_says_when_a_port_does_not_speak_grpc(dev, target):
    result = bench(dev.http_address, f"--target {target}", check=False)
    assert result.returncode != 0 and "does not speak gRPC" in result.stderr


@pytest.mark.parametrize("flags, complaint", [
    ("--workload z", "--workload"),
    ("--distribution lumpy", "--distribution"),
    ("--target pigeon", "--target"),
    ("--keys 0", "--keys"),
    ("--concurrency 0", "--concurrency"),
    ("--seconds 0", "--seconds"),
    ("--seconds inf", "--seconds"),
    ("--rate nan", "--rate"),
    ("--value-bytes 1000000", "--value-bytes"),
    ("--table x", "preparing the table x"),
    ("--target etcd --workload e", "not supported on etcd"),
    ("--target etcd", "reading from etcd"),
])
def test_refuses_bad_flags(dev, flags, complaint):
    result = bench(dev.address, flags, check=False)
    assert result.returncode != 0 and complaint in result.stderr and not result.stdout


def test_leaves_a_table_with_other_keys_alone(dev, stub):
    table = create_table(stub, "id:N")
    result = bench(dev.address, f"--table {table}", check=False)
    assert result.returncode != 0 and "hash key `pk`" in result.stderr
    assert count_items(stub, table) == 0


@pytest.mark.parametrize("target", TARGETS)
def test_does_not_start_unless_every_endpoint_answers(dev, target):
    nobody = reserve_address()
    result = bench(f"{door(dev, target)},{nobody}", f"--target {target}", check=False)
    assert result.returncode != 0 and nobody in result.stderr and not result.stdout


def test_compare_measures_both_systems(tmp_path):
    flags = f"--json --rounds 1 --seconds 0.3 --keys 100 --partitions 4 --data-dir {tmp_path}"
    output = subprocess.check_output(
        [ROOT / "bench/compare", *flags.split(), "--loads", "put", "get", "http_get"],
        timeout=PATIENCE)
    report = json.loads(output)
    for workload in ("put", "get"):
        roundel, etcd = (report["detail"][workload][name]["median"] for name in ("roundel", "etcd"))
        assert report["ratios"][workload] == roundel["throughput"] / etcd["throughput"]
        assert roundel["cpu_us_per_operation"]["router"] > 0
        assert etcd["cpu_us_per_operation"]["leader"] > 0
    assert report["ratios"].keys() == {"put", "get", "http_get", "guarded_get"}
    assert not list(tmp_path.iterdir())


def test_versus_measures_both_builds(tmp_path):
    flags = f"--rounds 2 --seconds 0.1 --data-dir {tmp_path} --loads lone_put"
    output = subprocess.check_output(
        [ROOT / "bench/versus", BINARY, *flags.split()], text=True, timeout=PATIENCE)
    [(load, median, least, most)] = map(str.split, output.splitlines()[1:])
    assert load == "lone_put" and 0 < float(least) <= float(median) <= float(most)
    assert not list(tmp_path.iterdir())
