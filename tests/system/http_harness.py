"""The HTTP door as the system tests reach it: by raw sockets, by SDKs, and through a lossy proxy.

Every client is given a loopback endpoint and fixed keys, so that none looks for AWS.
"""

import dataclasses
import fcntl
import functools
import http.client
import http.server
import json
import os
import socket
import subprocess
import threading
import zlib

import boto3
import botocore.auth
import botocore.awsrequest
import botocore.config
import botocore.credentials

from local_cluster import PATIENCE, ROOT

ACCESS_KEY = "AKIDROUNDELTEST"
SECRET_KEY = "a/test+secret"
KEY_FLAGS = ("--access-key", ACCESS_KEY, "--secret-key", SECRET_KEY)
NODE_EXAMPLE = ROOT / "examples/change_log_service"

# Application Auto Scaling's operations, by their names in the product's list.
SCALING_OPERATIONS = {name: name for name in (
    "RegisterScalableTarget", "DeregisterScalableTarget", "DescribeScalableTargets",
    "PutScalingPolicy", "DeleteScalingPolicy", "DescribeScalingPolicies",
    "DescribeScalingActivities",
)} | {"TagScalableTarget": "TagResource", "UntagScalableTarget": "UntagResource",
      "ListTagsOfScalableTarget": "ListTagsForResource"}

SEALED = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
for inherited in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[inherited]
os.environ.update(SEALED)


def sdk_environment(address, secret=SECRET_KEY):
    """For a child process that runs an SDK."""
    return SEALED | {
        "PATH": os.environ["PATH"],
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_REGION": "eu-west-1",
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_ENDPOINT_URL": f"http://{address}",
    }


def boto_client(address, access_key=ACCESS_KEY, secret=SECRET_KEY, region="eu-west-1",
                service="dynamodb", **options):
    config = botocore.config.Config(proxies={}, read_timeout=PATIENCE, **options)
    return boto3.client(
        service, region, endpoint_url=f"http://{address}", config=config,
        aws_access_key_id=access_key, aws_secret_access_key=secret,
    )


@functools.cache
def node_modules(package=NODE_EXAMPLE):
    """What the package's lock file pins, by default the JavaScript SDK, installed if need be."""
    modules = package / "node_modules"
    stamp = modules / ".package-lock.json"
    pins = package / "package-lock.json"
    with pins.open() as turn:
        # Several processes may be running tests.
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.stat().st_mtime < pins.stat().st_mtime:
            subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"],
                           cwd=package, check=True)
    return modules


def table_definition(name):
    return {
        "TableName": name,
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "pk", "AttributeType": "S"}],
    }


def head(headers, start="POST / HTTP/1.1"):
    lines = [start, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode("latin-1")


def headers_for(operation):
    if operation in SCALING_OPERATIONS:
        return {"Host": "roundel",
                "X-Amz-Target": f"AnyScaleFrontendService.{SCALING_OPERATIONS[operation]}"}
    return {"Host": "roundel", "X-Amz-Target": f"DynamoDB_20120810.{operation}"}


def request(operation="ListTables", body=b"{}", headers=None, start="POST / HTTP/1.1"):
    """The bytes of an unsigned request. The body may be a dict."""
    body = json.dumps(body).encode() if isinstance(body, dict) else body
    fields = headers_for(operation) | {"Content-Length": len(body)} | (headers or {})
    return head(fields, start) + body


def signed_request(body=b"{}", headers=None, path="/", service="dynamodb", time=None,
                   key=(ACCESS_KEY, SECRET_KEY)):
    """The bytes of a ListTables that botocore has signed, perhaps at another datetime."""
    message = botocore.awsrequest.AWSRequest(
        "POST", f"http://roundel{path}", headers_for("ListTables") | (headers or {}), body
    )
    credentials = botocore.credentials.Credentials(*key)
    signer = botocore.auth.SigV4Auth(credentials, service, "us-east-1")
    signer.add_auth(message)
    if time:
        message.context["timestamp"] = time.strftime(botocore.auth.SIGV4_TIMESTAMP)
        signer._modify_request_before_signing(message)
        text = signer.string_to_sign(message, signer.canonical_request(message))
        signer._inject_signature_to_request(message, signer.signature(text, message))
    return request(body=body, headers=dict(message.headers), start=f"POST {path} HTTP/1.1")


@dataclasses.dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def outcome(self):
        """The status, and the error's name or None."""
        return self.status, self.json.get("__type", "").partition("#")[2] or None


class RawConnection:
    def __init__(self, server):
        host, port = server.http_address.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self._input.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)

    def receive(self, has_body=True):
        """The next response, whose checksum it verifies."""
        status = int(self._input.readline().split()[1])
        headers = http.client.parse_headers(self._input)
        if status == 100 or not has_body:
            return Response(status, headers, b"")
        body = self._input.read(int(headers["Content-Length"]))
        assert int(headers["x-amz-crc32"]) == zlib.crc32(body)
        return Response(status, headers, body)

    def call(self, data):
        self.send(data)
        return self.receive()

    def ends(self):
        """Waits for the server's next move, and says whether that was to close."""
        try:
            return self._input.read(1) == b""
        except ConnectionResetError:
            return True


def call(server, data):
    """Sends the bytes on a connection of their own."""
    with RawConnection(server) as connection:
        return connection.call(data)


class LossyProxy(http.server.ThreadingHTTPServer):
    """Passes requests to each server in turn, and hangs up instead of passing on the first answer.

    `statuses` has what the servers answered.
    """

    def __init__(self, servers):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.address = f"127.0.0.1:{self.server_port}"
        self.servers = servers
        self.statuses = []
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()

    def __exit__(self, *exception):
        self.shutdown()
        super().__exit__(*exception)


class _Forwarder(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server = proxy.servers[len(proxy.statuses) % len(proxy.servers)]
        response = call(server, head(self.headers, self.requestline) + body)
        proxy.statuses.append(response.status)
        if len(proxy.statuses) > 1:
            headers = dict(response.headers) | {"Connection": "close"}
            self.wfile.write(head(headers, f"HTTP/1.1 {response.status} Passed") + response.body)
