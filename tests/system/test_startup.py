"""Servers start again where they stopped, or say in one line why they cannot start."""

import json
import re
import resource
import signal
import socket

import pytest

from harness import api, connect, create_table, from_item, to_item
from local_cluster import PATIENCE, Server, dev_server, reserve_address, run, start_all, wait_until

ANY_PORT = "127.0.0.1:0"


def refusal(*arguments):
    """The one line with which a command fails."""
    result = run(*arguments, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    return line


def node_arguments(data_dir, listen=ANY_PORT, seeds=None):
    seeds = seeds or reserve_address()
    return ["node", "--data-dir", data_dir, "--listen", listen, "--seeds", seeds]


def dev_arguments(data_dir, grpc=ANY_PORT):
    return ["dev", "--data-dir", data_dir, "--grpc", grpc, "--http", ANY_PORT]


def lone_node(folder, name):
    address = reserve_address()
    return Server(folder / f"{name}.log", *node_arguments(folder / name, address, address))


def status_of(server):
    return json.loads(run("status", "--json", "--endpoint", server.address).stdout)


@pytest.mark.parametrize("nodes", [1, 3])
def test_dev_keeps_its_data_and_shape_and_takes_new_settings(owned, tmp_path, nodes):
    shape = ("--nodes", nodes, "--partitions", 2)
    first = owned(dev_server(tmp_path, *shape, "--no-auto-split")).start()
    item = {"pk": "a", "text": "x" * 3000}
    stub = connect(first)
    table = create_table(stub)
    stub.PutItem(api.PutItemRequest(table_name=table, item=to_item(item)))
    get = api.GetItemRequest(table_name=table, key=to_item({"pk": "a"}), consistent_read=True)
    assert stub.GetItem(get).consumed_capacity.units == 3
    run("split", 1, "--endpoint", first.address)
    first.kill()

    # The flags of the first run are still good after a split.
    for flags, units in [(["--read-unit-bytes", 4096], 1), (shape, 3)]:
        again = owned(dev_server(tmp_path, *flags, "--no-auto-split")).start()
        response = connect(again).GetItem(get)
        assert (from_item(response.item), response.consumed_capacity.units) == (item, units)
        status = status_of(again)
        assert [node["state"] for node in status["nodes"]] == ["up"] * nodes
        assert (status["partitions"], status["unavailable"]) == (3, 0)
        again.stop(signal.SIGINT)

    for flag in ("--nodes", "--partitions"):
        line = refusal(*dev_arguments(tmp_path / "data"), flag, 5)
        assert f"was made with --nodes {nodes} --partitions 2" in line
    assert len(list((tmp_path / "data").iterdir())) == nodes


def test_a_port_in_use_stops_every_server(dev, tmp_path):
    taken = dev.address
    for arguments in [
        dev_arguments(tmp_path / "dev", grpc=taken),
        [*dev_arguments(tmp_path / "dev"), "--metrics", taken],
        ["router", "--seeds", reserve_address(), "--grpc", taken],
        node_arguments(tmp_path / "node", listen=taken),
    ]:
        line = refusal(*arguments)
        assert taken in line and "in use" in line and "choose another" in line
    assert not (tmp_path / "dev").exists()


def test_listening_beyond_loopback_needs_insecure(tmp_path):
    everywhere = "0.0.0.0:0"
    for arguments in [
        dev_arguments(tmp_path, grpc=everywhere),
        [*dev_arguments(tmp_path), "--metrics", everywhere],
        ["router", "--seeds", reserve_address(), "--grpc", "[::]:0"],
        node_arguments(tmp_path, listen=everywhere),
    ]:
        assert "add --insecure" in refusal(*arguments)
    assert "--advertise" in refusal(*node_arguments(tmp_path, listen=everywhere), "--insecure")
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_used_is_left_alone(owned, tmp_path):
    folder = tmp_path / "node"
    node = owned(lone_node(tmp_path, "node")).start()
    line = refusal(*node_arguments(folder))
    assert str(folder) in line and "locked by another running Roundel" in line
    node.stop()

    assert "`roundel node`" in refusal(*dev_arguments(folder))
    (folder / "FORMAT").write_text("roundel data format 999\ncrc32c 1858ea83\n")
    assert "run a newer Roundel" in refusal(*node_arguments(folder))
    assert "choose an empty folder" in refusal(*node_arguments(tmp_path))


def test_two_devs_cannot_share_a_folder(owned, tmp_path):
    owned(dev_server(tmp_path, "--nodes", 1)).start()
    assert "locked" in refusal(*dev_arguments(tmp_path / "data"))


def test_another_clusters_folder_is_refused(owned, tmp_path):
    ours, theirs = nodes = [owned(lone_node(tmp_path, name)) for name in ("ours", "theirs")]
    start_all(nodes)
    for node in nodes:
        run("init", "--seeds", node.address, "--partitions", 1, "--no-auto-split")
    assert "different clusters" in refusal("init", "--seeds", f"{ours.address},{theirs.address}")

    theirs.stop()
    result = run(*node_arguments(tmp_path / "theirs", seeds=ours.address), check=False)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and "another cluster" in line and "--data-dir" in line


def test_init_and_routers_wait_for_the_nodes_and_init_may_be_repeated(owned, tmp_path):
    node = owned(lone_node(tmp_path, "node"))
    seed = node.arguments[-1]
    assert "start `roundel node` there" in refusal("init", "--seeds", seed, "--timeout", 0.2)
    assert seed in refusal("ping", "--node", seed)

    router = owned(Server(tmp_path / "router.log", "router", "--seeds", seed, "--grpc", ANY_PORT))
    router.spawn()
    init = owned(Server(
        tmp_path / "init.log", "init", "--seeds", seed, "--partitions", 2, "--no-auto-split"
    )).spawn()
    wait_until(lambda: "waiting for the seed" in init.output(), "init to wait")
    node.start()
    assert "Founded cluster" in init.wait_exit(0)
    router.wait_ready()

    again = run("init", "--seeds", seed, "--partitions", 8)
    assert "already" in again.stdout and "differ" in again.stderr
    status = status_of(router)
    assert status["partitions"] == 2
    assert status["cluster_id"] in run("ping", "--node", seed).stdout
    assert status["cluster_id"] in run("ping", "--endpoint", router.address).stdout


def test_a_node_may_move_to_another_port(cluster):
    moved = cluster.nodes[2]
    moved.stop()
    moved.arguments[moved.arguments.index("--listen") + 1] = reserve_address()
    moved.start()
    cluster.wait_status(
        lambda status: status["under_replicated"] == 0
        and moved.address in [node["address"] for node in status["nodes"]],
        "the new address",
    )


def test_a_router_without_a_cluster_says_so_and_stops_cleanly(owned, tmp_path):
    address = reserve_address()
    arguments = ["router", "--seeds", reserve_address(), "--grpc", address]
    router = owned(Server(tmp_path / "router.log", *arguments)).spawn()
    ping = ["ping", "--endpoint", address, "--no-retry", "--timeout", 1]
    wait_until(lambda: "run `roundel init`" in refusal(*ping), "the router's advice")
    router.stop()
    assert "is ready" not in router.output()


@pytest.mark.parametrize("off", ["--no-wait-for-indexes", "--wait-for-indexes=false"])
def test_dev_takes_a_switch_in_its_negative_forms(make_dev, off):
    assert status_of(make_dev("--nodes", 1, off))["unavailable"] == 0


def test_a_node_raises_its_limit_on_open_files(owned, tmp_path):
    arguments = node_arguments(tmp_path / "node")
    node = owned(Server(tmp_path / "log", *arguments, launcher=["prlimit", "--nofile=256:4096"]))
    assert resource.prlimit(node.start().pid, resource.RLIMIT_NOFILE) == (4096, 4096)


def test_metrics_are_served_on_ipv6_whatever_other_connections_do(owned, tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    arguments = [*node_arguments(tmp_path / "node"), "--metrics", "[::1]:0"]
    node = owned(Server(tmp_path / "log", *arguments)).start()
    [port] = re.findall(r"metrics on http://\[::1\]:(\d+)", node.output())
    idle = [owned(socket.create_connection(("::1", int(port)), PATIENCE)) for _ in range(50)]
    assert "roundel_leaders" in node.metrics()
    assert idle[0].recv(1) == b""
    for connection, request in zip(idle[-2:], [b"GET / HTTP/1.1\r\n\r\n", b"\0\r\n\r\n"]):
        connection.sendall(request)
        assert connection.recv(100).startswith(b"HTTP/1.1 404")
