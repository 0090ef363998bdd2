"""Each door of a router that has TLS, as a caller with some access key reaches it.

A door's `call` returns the error's name, or None, and the answer.
"""

import dataclasses
import http.client
import json
import ssl

import botocore.auth
import botocore.awsrequest
import botocore.credentials
import grpc
from google.protobuf import json_format

from harness import api, api_grpc, error_detail
from http_harness import SCALING_OPERATIONS
from local_cluster import PATIENCE

SERVICE = api.DESCRIPTOR.services_by_name["Roundel"]
STREAM_OPERATIONS = ("ListStreams", "DescribeStream", "GetShardIterator", "GetRecords")


@dataclasses.dataclass(frozen=True)
class Key:
    id: str
    secret: str

    @classmethod
    def parse(cls, text):
        fields = dict(line.split("=", 1) for line in text.splitlines())
        return cls(fields["ROUNDEL_ACCESS_KEY"], fields["ROUNDEL_SECRET_KEY"])

    @property
    def flags(self):
        return "--access-key", self.id, "--secret-key", self.secret


def bearer(key):
    return {"authorization": f"Bearer {key.id}:{key.secret}"} if key else {}


def tls_channel(address, certs, own=None, name=None):
    """`own` is a certificate and key without the suffix, and `name` what the server must have."""
    pair = [own.with_suffix(suffix).read_bytes() for suffix in (".key", ".pem")] if own else []
    credentials = grpc.ssl_channel_credentials((certs / "ca.pem").read_bytes(), *pair)
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    options += [("grpc.ssl_target_name_override", name)] if name else []
    return grpc.secure_channel(address, credentials, options)


class UnaryDoor:
    """Requests and answers are dicts, in protobuf's JSON."""

    def __init__(self, server, certs):
        self.channel = tls_channel(server.address, certs)
        self.stub = api_grpc.RoundelStub(self.channel)

    def call(self, key, operation, fields):
        request = json_format.ParseDict(fields, getattr(api, f"{operation}Request")())
        try:
            error, answer = self.send(operation, request, list(bearer(key).items()))
        except grpc.RpcError as failure:
            return error_detail(failure).name, failure.details()
        return error, json_format.MessageToDict(answer, preserving_proto_field_name=True)

    def send(self, operation, request, metadata):
        answer = getattr(self.stub, operation)(request, metadata=metadata)
        if operation == "Subscribe":
            first = next(answer)
            answer.cancel()
            return None, first
        return None, answer


class PipelineDoor(UnaryDoor):
    def send(self, operation, request, metadata):
        [field] = [field.name for field in api.PipelineRequest.DESCRIPTOR.fields
                   if field.message_type == request.DESCRIPTOR]
        [answer] = self.stub.Pipeline(iter([api.PipelineRequest(**{field: request})]),
                                      metadata=metadata)
        if answer.HasField("failure"):
            return answer.failure.detail.name, answer.failure
        return None, getattr(answer, field)


class HttpsDoor:
    flag = "--http"

    def __init__(self, server, certs):
        self.address = server.flag(self.flag)
        self.context = ssl.create_default_context(cafile=certs / "ca.pem")
        self.context.verify_flags |= ssl.VERIFY_X509_STRICT

    def fetch(self, method, path, body=None, headers=None):
        connection = http.client.HTTPSConnection(self.address, timeout=PATIENCE,
                                                 context=self.context)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def call(self, key, operation, fields):
        body = json.dumps(fields).encode()
        path, headers = self.envelope(key, operation, body)
        status, text = self.fetch("POST", path, body, headers)
        answer = json.loads(text)
        return None if status == 200 else answer["__type"].partition("#")[2], answer

    def envelope(self, key, operation, body):
        service = "DynamoDBStreams" if operation in STREAM_OPERATIONS else "DynamoDB"
        target, signing_name = f"{service}_20120810.{operation}", "dynamodb"
        if operation in SCALING_OPERATIONS:
            target = f"AnyScaleFrontendService.{SCALING_OPERATIONS[operation]}"
            signing_name = "application-autoscaling"
        request = botocore.awsrequest.AWSRequest(
            "POST", f"https://{self.address}/", {"X-Amz-Target": target}, body)
        if key:
            credentials = botocore.credentials.Credentials(key.id, key.secret)
            botocore.auth.SigV4Auth(credentials, signing_name, "us-east-1").add_auth(request)
        return "/", dict(request.headers)


class ConsoleDoor(HttpsDoor):
    flag = "--console"

    def envelope(self, key, operation, body):
        return f"/api/{operation}", bearer(key) | {"Content-Type": "application/json"}
