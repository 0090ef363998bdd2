"""Backup schedules, on real processes and against a real S3 server."""

import json
import shutil

from api_table import Table
from harness import connect
from local_cluster import Cluster, dev_server, reserve_address, run, wait_until
from secure_harness import Key


def lines_of(result):
    return list(map(json.loads, result.stdout.splitlines()))


def good_backups(s3, place):
    listed = run("backup", "list", "--from", place, "--json", env=s3.env, check=False)
    return [backup for backup in lines_of(listed) if backup["state"] == "good"]


def schedule_of(roundel):
    [schedule] = lines_of(roundel("backup", "schedule", "list", "--json"))
    return schedule


def await_schedule(roundel, holds, what):
    return wait_until(lambda: holds(schedule := schedule_of(roundel)) and schedule, what)


def by_key(table):
    return sorted(table.items(), key=lambda item: item["pk"])


def test_a_chain_survives_a_killed_worker_and_an_outage_and_restores_elsewhere(
        s3, owned, make_dev, tmp_path):
    place = f"s3://{s3.new_bucket()}/chain"
    # The first router has no key for S3, and so serves clients and takes no jobs.
    cluster = Cluster(tmp_path, routers=3)
    workers = [router.set_variables(s3.env) for router in cluster.routers[1:]]
    owned(cluster)
    stub = connect(cluster.routers[0])
    orders = Table(stub, table_name="orders")
    orders.load([{"pk": f"order{i}", "total": i} for i in range(500)])

    def await_changes(count):
        """Waits until the chain has so many backups that are not empty."""
        wait_until(lambda: count <= sum(
            backup["items"] + backup["changes"] > 0 for backup in good_backups(s3, place)),
            f"backup {count}")

    cluster.run("backup", "schedule", "--to", place, "--every", "1s", "--keep", "1h")
    await_changes(1)
    orders.put({"pk": "order1", "total": -1})
    await_changes(2)

    with s3.outage():
        orders.delete({"pk": "order2"})
        # It cannot finish now, so it dies with the lease.
        holder = await_schedule(cluster.run, lambda s: s["worker"], "a worker")["worker"]
        next(router for router in workers if router.address == holder).kill()
        await_schedule(cluster.run, lambda s: s["error"] and s["worker"] not in (None, holder),
                       "the other worker")
        assert "FAILING SCHEDULE" in cluster.run("status").stdout
        wait_until(lambda: cluster.routers[0].metric("roundel_backup_age_seconds") > 2, "the age")
    await_changes(3)

    later = Table(stub, table_name="later")
    later.put({"pk": "new"})
    await_changes(4)
    assert later.describe().table.recovery_period_seconds > 0
    await_schedule(cluster.run, lambda s: s["error"] is None, "the error to clear")
    assert "FAILING" not in cluster.run("status").stdout
    expected = {"orders": by_key(orders), "later": by_key(later)}

    for server in cluster.routers + cluster.nodes:
        server.discard()
    for folder in cluster.data_dirs:
        shutil.rmtree(folder)
    chain = good_backups(s3, place)
    assert [backup["kind"] for backup in chain] == ["full"] + ["incremental"] * (len(chain) - 1)
    assert [(each["items"], each["changes"]) for each in chain[:1]] == [(500, 0)]
    assert sum(each["items"] + each["changes"] for each in chain[1:]) == 3

    fresh = make_dev("--nodes", 1, "--partitions", 7)
    run("restore", "--from", place, "--endpoint", fresh.address, env=s3.env)
    for table in (orders, later):
        table.stub = connect(fresh)
    assert {"orders": by_key(orders), "later": by_key(later)} == expected


def test_a_backup_key_runs_a_schedule_over_tls_and_retention_frees_space(s3, owned, tmp_path):
    place = f"s3://{s3.new_bucket()}"
    certs = tmp_path / "certs"
    run("certs", "--dir", certs)
    dev = owned(dev_server(tmp_path, "--nodes", 1, "--partitions", 2, "--certs", certs))
    dev.set_variables(s3.env).start()

    def runner(*flags):
        return lambda *arguments, check=True: run(
            *arguments, "--endpoint", dev.address, "--ca", certs / "ca.pem", *flags, check=check)

    admin = runner(*Key.parse(runner()("key", "create", "--role", "admin").stdout).flags)
    keeper = runner(*Key.parse(admin("key", "create", "--role", "backup").stdout).flags)
    for name in ("kept", "dropped", "ignored"):
        admin("table", "create", name, "--hash", "pk:S")
    assert "3 tables" in keeper("backup", "--to", tmp_path / "by-hand").stdout

    keeper("backup", "schedule", "--to", place, "--every", "1s", "--keep", "1s",
           "--table", "kept", "--table", "dropped")
    first = await_schedule(keeper, lambda s: s["last_backup"], "a backup")["last_backup"]
    admin("table", "delete", "dropped")
    await_schedule(keeper, lambda s: s["error_code"] == "TableNotFound", "word of the table")
    wait_until(lambda: (left := good_backups(s3, place)) and left[0]["name"] > first, "retention")
    assert "Last error" in keeper("backup", "schedule", "list").stdout

    other = keeper("backup", "schedule", "--to", place + "/", "--every", "1d", "--keep", "7d",
                   "--name", "other", check=False)
    assert "The schedule default has this destination" in other.stderr
    keeper("backup", "schedule", "remove", "default")
    assert keeper("backup", "schedule", "list").stdout == ""
    assert good_backups(s3, place)[-1]["tables"] == ["kept"]
    wait_until(lambda: "roundel_backup_age_seconds{" not in dev.metrics(), "the metric to go")


def test_a_router_stops_in_the_middle_of_a_job_and_goes_on_after(s3, owned, tmp_path):
    place = f"s3://{s3.new_bucket()}"
    dev = owned(dev_server(tmp_path, "--nodes", 1, "--partitions", 1))
    dev.set_variables(s3.env | {"AWS_ENDPOINT_URL_S3": f"http://{reserve_address()}"}).start()

    def roundel(*arguments, check=True):
        return run(*arguments, "--endpoint", dev.address, check=check)

    roundel("table", "create", "songs", "--hash", "pk:S")
    scheduling = ("backup", "schedule", "--to", place, "--every", "1d", "--keep", "7d")
    roundel(*scheduling)
    await_schedule(roundel, lambda s: s["worker"], "the worker")
    dev.set_variables(s3.env | {"ROUNDEL_JOBS": "false"}).restart()
    schedule = schedule_of(roundel)
    assert (schedule["worker"], schedule["error"]) == (None, None)
    assert "No router can reach S3" in roundel(*scheduling, check=False).stderr
    dev.set_variables({"ROUNDEL_JOBS": "true"}).restart()
    await_schedule(roundel, lambda s: s["last_backup"], "the backup")


def test_bad_schedules_are_refused(roundel):
    def refusal(to="s3://bucket", every="1h", keep="1d", *more):
        result = roundel("backup", "schedule", "--to", to, "--every", every, "--keep", keep, *more,
                         check=False)
        assert result.returncode != 0
        return result.stderr

    assert "No router can reach S3" in refusal()
    assert "folder on one's disk is not supported" in refusal(to="/backups")
    assert "times its interval" in refusal(keep="1m")
    assert "times its interval" in refusal(every="1s")
    assert "not found" in refusal("s3://bucket", "1h", "1d", "--table", "absent")
    assert "no backup schedule named x" in roundel(
        "backup", "schedule", "remove", "x", check=False).stderr
