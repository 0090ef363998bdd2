"""Certificates, TLS on each port, and a whole secured cluster."""

import os
import shutil
import socket
import ssl
import stat
import subprocess

import pytest

from http_harness import KEY_FLAGS, SEALED, call, signed_request
from local_cluster import (BINARY, PATIENCE, SecuredCluster, dev_server, reserve_address, run,
                           start_all, wait_until)
from secure_harness import ConsoleDoor, HttpsDoor, Key, UnaryDoor

CLUSTER_NAME = "cluster.roundel.invalid"


@pytest.fixture(scope="module")
def certs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certs")
    run("certs", "--dir", folder)
    return folder


@pytest.fixture(scope="module")
def foreign(tmp_path_factory):
    """Another cluster's certificates."""
    folder = tmp_path_factory.mktemp("foreign")
    run("certs", "--dir", folder)
    return folder


@pytest.fixture
def cluster(owned, tmp_path, certs):
    return owned(SecuredCluster(tmp_path, certs))


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_certs_keeps_what_is_good_and_guards_its_keys(tmp_path):
    run("certs", "--dir", tmp_path, "--host", "db.example", "--host", "10.1.2.3")
    first = files_in(tmp_path)
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {
        name + suffix: mode for name in ("ca", "cluster", "router")
        for suffix, mode in ((".pem", 0o644), (".key", 0o600))
    }
    run("certs", "--dir", tmp_path, "--host", "10.1.2.3")
    assert files_in(tmp_path) == first
    report = run("certs", "--dir", tmp_path, "--host", "new.example").stdout
    assert "db.example, 10.1.2.3, localhost, 127.0.0.1, ::1, new.example" in report
    changed = {name for name, text in files_in(tmp_path).items() if text != first[name]}
    assert changed == {"router.pem", "router.key"}


@pytest.mark.parametrize("host", ["a:80", "a,DNS:b", "0.0.0.0", "*.example", CLUSTER_NAME])
def test_certs_refuses_what_is_no_host(tmp_path, host):
    assert run("certs", "--dir", tmp_path, "--host", host, check=False).returncode == 2
    assert not files_in(tmp_path)


def test_certs_leaves_anothers_certificate_alone(tmp_path, certs, foreign):
    shutil.copytree(certs, tmp_path, dirs_exist_ok=True)
    shutil.copy(foreign / "router.pem", tmp_path)
    before = files_in(tmp_path)
    assert "not from this CA" in run("certs", "--dir", tmp_path, check=False).stderr
    assert files_in(tmp_path) == before


def test_a_file_of_several_certificates_counts_whole(owned, tmp_path, certs, foreign):
    folder = shutil.copytree(certs, tmp_path / "certs")
    other = (foreign / "ca.pem").read_text()
    (folder / "ca.pem").write_text(other + (certs / "ca.pem").read_text())
    dev = owned(dev_server(tmp_path, "--nodes", 1, "--partitions", 1, "--certs", folder)).start()
    with (folder / "router.pem").open("a") as chain:
        chain.write(other[:-200])
    wait_until(lambda: "one of its certificates is not whole" in dev.output(), "the warning")
    assert "now using" not in dev.output()


@pytest.mark.parametrize("name, replacement, complaint", [
    ("ca.pem", "ca.pem", "did not sign it"),
    ("ca.pem", "ca.key", "not a certificate"),
    ("cluster.key", "cluster.key", "certificate of another key"),
    ("router.key", "router.pem", "not an unencrypted private key"),
    ("router.pem", None, "No such file"),
])
def test_a_server_names_the_file_at_fault(tmp_path, certs, foreign, name, replacement, complaint):
    shutil.copytree(certs, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).unlink()
    if replacement:
        shutil.copy(foreign / replacement, tmp_path / name)
    result = run("router", "--seeds", reserve_address(), "--grpc", "127.0.0.1:0",
                 "--certs", tmp_path, check=False)
    assert complaint in result.stderr and str(tmp_path) in result.stderr


def test_a_node_without_the_certificate_cannot_join(cluster, certs, foreign):
    plain, other, rightful = (cluster.add_node() for _ in range(3))
    at = plain.arguments.index("--certs")
    del plain.arguments[at:at + 2]
    other.set_flag("--certs", foreign)
    start_all([plain, other])
    wait_until(lambda: "a TLS connection failed" in other.output(), "the stranger's attempt")
    rightful.start()

    status = cluster.wait_status(lambda status: len(status["nodes"]) > 3, "the rightful node")
    assert {node["address"] for node in status["nodes"]} == {
        node.address for node in (*cluster.nodes[:3], rightful)}
    for stranger, flags in ((plain, ()), (other, ("--certs", foreign))):
        assert "is a node of" not in run("ping", "--node", stranger.address, *flags).stdout

    def answer_to(own):
        """A node greets those whom it lets in."""
        context = ssl.create_default_context(cafile=certs / "ca.pem")
        if own:
            context.load_cert_chain(own.with_suffix(".pem"), own.with_suffix(".key"))
        host, port = rightful.address.split(":")
        with socket.create_connection((host, int(port)), PATIENCE) as plain:
            try:
                with context.wrap_socket(plain, server_hostname=CLUSTER_NAME) as secured:
                    return secured.recv(8)
            except (ssl.SSLError, ConnectionError):
                return b""

    assert answer_to(certs / "cluster") == b"roundel1"
    for own in (None, foreign / "cluster", certs / "router"):
        assert answer_to(own) == b""


def test_the_doors_speak_only_tls_and_clients_check_it(make_dev, certs, foreign):
    server = make_dev("--nodes", 1, "--partitions", 1, "--certs", certs)
    ping = ("ping", "--endpoint", server.address)
    run(*ping, "--ca", certs / "ca.pem")
    assert "--ca if it has TLS" in run(*ping, check=False).stderr
    assert "over TLS" in run(*ping, "--ca", foreign / "ca.pem", check=False).stderr

    host, port = server.flag("--http").split(":")
    with socket.create_connection((host, int(port)), PATIENCE) as plain:
        plain.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        with pytest.raises((ConnectionResetError, EOFError)):
            if not plain.recv(100).startswith(b"HTTP"):
                raise EOFError
    with pytest.raises(ssl.SSLCertVerificationError):
        HttpsDoor(server, foreign).fetch("GET", "/health")
    for target, door in (("http", "--http"), ("grpc", "--grpc")):
        bench = run("bench", "--target", target, "--endpoint", server.flag(door),
                    "--ca", foreign / "ca.pem", "--timeout", 1, check=False)
        assert bench.returncode == 1 and "certificate verify failed" in bench.stderr


def test_keys_from_the_first_until_the_router_is_cut_off(cluster, certs):
    patient, exposed = cluster.routers
    exposed.stop()
    exposed.set_flag("--grpc", "0.0.0.0:0")
    exposed.arguments += ["--auth-staleness", "1"]
    exposed.start()
    exposed.address = exposed.address.replace("0.0.0.0", "127.0.0.1")
    unary, http = UnaryDoor(exposed, certs), HttpsDoor(exposed, certs)

    def verdicts(key):
        """Neither operation needs a quorum."""
        return [unary.call(key, "DescribeCluster", {})[0], http.call(key, "DescribeLimits", {})[0]]

    # Beyond loopback, nobody can be the one to make the first key.
    wait_until(lambda: "has none yet" in unary.call(None, "CreateKey", {"role": "ROLE_ADMIN"})[1],
               "the refusal")
    admin = Key.parse(cluster.create_key())
    wait_until(lambda: verdicts(admin) == [None, None], "the first key")

    key = Key.parse(cluster.run("key", "create", "--role", "read-only").stdout)
    wait_until(lambda: verdicts(key) == [None, None], "a key from the other router")
    cluster.run("key", "revoke", key.id)
    wait_until(lambda: set(verdicts(key)) == {"UnrecognizedClientException"}, "the revocation")

    for node in cluster.nodes[1:]:
        node.kill()
    wait_until(lambda: set(verdicts(admin)) == {"ServiceUnavailable"}, "the keys to go stale")
    assert http.fetch("GET", "/health")[0] == 503
    assert HttpsDoor(patient, certs).call(admin, "DescribeLimits", {})[0] is None
    start_all(cluster.nodes[1:])
    wait_until(lambda: verdicts(admin) == [None, None], "the catalog's return")
    assert not any(admin.secret in each.log.read_text() for each in cluster.nodes + cluster.routers)


def mount_as_secret(source, folder, version):
    """As the kubelet does: each file is a link through `..data`, and only that link changes."""
    shutil.copytree(source, folder / version, ignore=shutil.ignore_patterns("ca.key"))
    (folder / "..next").symlink_to(version)
    (folder / "..next").rename(folder / "..data")
    for file in (folder / version).iterdir():
        file.chmod(0o440)
        if not (folder / file.name).is_symlink():
            (folder / file.name).symlink_to(f"..data/{file.name}")


def expiry_of(certificate):
    line = subprocess.check_output(["openssl", "x509", "-noout", "-enddate", "-in", certificate])
    return ssl.cert_time_to_seconds(line.decode().strip().partition("=")[2])


def test_renewed_certificates_reach_every_port_and_link(owned, tmp_path, foreign):
    old, mounted = tmp_path / "old", tmp_path / "mounted"
    run("certs", "--dir", old)
    subprocess.run(["openssl", "req", "-x509", "-config", os.devnull, "-days", "3",
                    "-subj", "/CN=router", "-addext", "subjectAltName=IP:127.0.0.1",
                    "-CA", "ca.pem", "-CAkey", "ca.key", "-key", "router.key",
                    "-out", "router.pem"], cwd=old, check=True)
    mount_as_secret(old, mounted, "..1")
    cluster = SecuredCluster(tmp_path, mounted)
    router = cluster.routers[0]
    del cluster.routers[1:]
    router.arguments += ["--console", reserve_address()]
    owned(cluster)
    servers = [*cluster.nodes, router]
    begun_before = UnaryDoor(router, old)
    assert begun_before.call(None, "ListTables", {})[0] is None

    def assert_expiries(folder):
        for server in servers:
            for name in ("ca", "cluster", "router") if server is router else ("ca", "cluster"):
                assert server.metric("roundel_certificate_expiry_timestamp_seconds",
                                     certificate=name) == expiry_of(folder / f"{name}.pem")

    def wait_for_log(text, of):
        wait_until(lambda: all(text in server.output() for server in of), text)

    # A certificate without its key is not taken up.
    halfway = shutil.copytree(old, tmp_path / "halfway")
    for name in ("cluster.pem", "router.pem"):
        shutil.copy(foreign / name, halfway)
    mount_as_secret(halfway, mounted, "..2")
    wait_for_log("keeping the cluster certificate in use", servers)
    wait_for_log("router.pem: it is the certificate of another key", [router])
    assert HttpsDoor(router, old).fetch("GET", "/health")[0] == 200
    assert_expiries(old)

    # With another CA, nothing passes that still shows or trusts the old files.
    mount_as_secret(foreign, mounted, "..3")
    wait_for_log("now using the renewed cluster certificate", servers)
    wait_for_log("now using the renewed router certificate", [router])
    assert_expiries(foreign)
    for door in (UnaryDoor, HttpsDoor):
        assert door(router, foreign).call(None, "ListTables", {})[0] is None
    assert ConsoleDoor(router, foreign).fetch("GET", "/")[0] == 200
    assert begun_before.call(None, "ListTables", {})[0] is None
    for node in cluster.nodes:
        run("ping", "--node", node.address, "--certs", foreign)

    # The router and the last node must dial the restarted node, which a majority then needs.
    cluster.nodes[0].restart()
    cluster.wait_healthy()
    cluster.nodes[1].stop()
    cluster.run("table", "create", "renewed", "--hash", "id:S")
    cluster.run("put", "renewed", '{"id": "a"}')


def test_a_body_may_go_unsigned_only_over_tls(make_dev, certs):
    unsigned = signed_request(headers={"X-Amz-Content-SHA256": "UNSIGNED-PAYLOAD"})
    other_body = unsigned.removesuffix(b"{}") + b"{ "
    flags = ("--nodes", 1, "--partitions", 1, *KEY_FLAGS)
    refusal = call(make_dev(*flags), unsigned)
    assert refusal.outcome == (400, "InvalidSignatureException")
    assert b"only over TLS" in refusal.body

    door = HttpsDoor(make_dev(*flags, "--certs", certs), certs)

    def answer_to(request):
        host, port = door.address.split(":")
        with socket.create_connection((host, int(port)), PATIENCE) as plain:
            with door.context.wrap_socket(plain, server_hostname=host) as secured:
                secured.sendall(request)
                return secured.recv(4096)

    assert b"TableNames" in answer_to(unsigned)
    assert b"SerializationException" in answer_to(other_body)
    # The rest is still signed, and the header cannot be added to a request whose body was.
    assert b"InvalidSignature" in answer_to(unsigned.replace(b"ListTables", b"ListBackups"))
    assert b"InvalidSignature" in answer_to(signed_request().replace(
        b"\r\n\r\n", b"\r\nX-Amz-Content-SHA256: UNSIGNED-PAYLOAD\r\n\r\n"))


def test_env_prepares_a_shell_for_the_aws_cli(make_dev, certs, tmp_path):
    server = make_dev("--nodes", 1, "--partitions", 1, "--certs", certs)
    flags = ("--ca", certs / "ca.pem")
    run("key", "create", "--role", "admin", "--save", tmp_path / "key", "--endpoint",
        server.address, *flags)
    script = 'eval "$("$@")" && aws --endpoint-url "$AWS_ENDPOINT_URL" dynamodb list-tables'
    listed = subprocess.run(
        ["sh", "-c", script, "sh", BINARY, "env", "--http-endpoint", server.flag("--http"),
         "--key-file", tmp_path / "key", *flags],
        env=SEALED | {"PATH": "/usr/bin:/bin", "TMPDIR": str(tmp_path)},
        capture_output=True, text=True, timeout=PATIENCE)
    assert '"TableNames": []' in listed.stdout, listed.stderr
