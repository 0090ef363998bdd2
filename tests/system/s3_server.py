"""A real S3 server, Garage, on loopback. The fixture `s3` is one that is running.

    bucket = s3.new_bucket()
    run("export", "music", f"s3://{bucket}/music.csv", env=s3.env)
    assert s3.keys(bucket) == ["music.csv"]
"""

import contextlib
import itertools
import os
import socket
import subprocess

import boto3
import botocore.config
import botocore.handlers

from installed import environment_of
from local_cluster import PATIENCE, ProcessError, reserve_address, wait_until

REGION = "test-east-1"
# Garage takes keys only in this form.
ACCESS_KEY = "GK" + "0123456789ab" * 2
SECRET_KEY = "5ec2e7" * 10 + "abcd"

_CONFIG = """\
metadata_dir = "{folder}/meta"
data_dir = "{folder}/data"
db_engine = "sqlite"
replication_factor = 1
compression_level = "none"
rpc_bind_addr = "{rpc}"
rpc_public_addr = "{rpc}"
rpc_secret = "{secret}"

[s3_api]
api_bind_addr = "{address}"
s3_region = "{region}"
"""


class S3Server:
    """It runs inside a `with` block. `env` has the variables by which `roundel` finds it, and
    `client` is boto3's."""

    def __init__(self, folder):
        self.address = reserve_address()
        self.url = f"http://{self.address}"
        self.env = {
            "AWS_ENDPOINT_URL_S3": self.url, "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_SESSION_TOKEN": "", "AWS_PROFILE": "", "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull, "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "127.0.0.1", "ROUNDEL_JOBS": "true"}
        self.client = boto3.client(
            "s3", endpoint_url=self.url, region_name=REGION, aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
            config=botocore.config.Config(proxies={}, s3={"addressing_style": "path"}))
        # After an empty object, boto3 would wait a minute for a "100 Continue".
        self.client.meta.events.unregister("before-call.s3", botocore.handlers.add_expect_header)
        self._command = [environment_of("tests/system/s3_server.yml") / "bin/garage",
                         "--config", folder / "garage.toml"]
        self._log = folder / "garage.log"
        self._numbers = itertools.count()
        self._process = None
        (folder / "garage.toml").write_text(_CONFIG.format(
            folder=folder, rpc=reserve_address(), secret="ab" * 32, address=self.address,
            region=REGION))

    def __enter__(self):
        with contextlib.ExitStack() as unless_ready:
            unless_ready.callback(self.stop)
            self.start()
            node = self._administer("node", "id", "--quiet").partition("@")[0]
            self._administer("layout", "assign", "--zone", "here", "--capacity", "1G", node)
            self._administer("layout", "apply", "--version", "1")
            self._administer("key", "import", "--yes", ACCESS_KEY, SECRET_KEY)
            self._administer("key", "allow", "--create-bucket", ACCESS_KEY)
            unless_ready.pop_all()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        """With the objects that it had, and at the same address."""
        with self._log.open("ab") as log:
            self._process = subprocess.Popen([*self._command, "server"], stdin=subprocess.DEVNULL,
                                             stdout=log, stderr=log)
        wait_until(self._listens, "the S3 server")

    def stop(self):
        """Kills it, which breaks the requests that are under way."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    @contextlib.contextmanager
    def outage(self):
        """It is down until the block ends."""
        self.stop()
        try:
            yield
        finally:
            self.start()

    def new_bucket(self):
        name = f"bucket{next(self._numbers)}"
        self.client.create_bucket(Bucket=name,
                                  CreateBucketConfiguration={"LocationConstraint": REGION})
        return name

    def keys(self, bucket, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def get(self, bucket, key):
        return self.client.get_object(Bucket=bucket, Key=key)["Body"].read()

    def put(self, bucket, key, content):
        self.client.put_object(Bucket=bucket, Key=key, Body=content)

    def _listens(self):
        if self._process.poll() is not None:
            raise ProcessError(f"the S3 server has ended:\n{self._log.read_text()}")
        host, port = self.address.split(":")
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == 0

    def _administer(self, *arguments):
        result = subprocess.run([*self._command, *arguments], capture_output=True, text=True,
                                timeout=PATIENCE)
        if result.returncode != 0:
            raise ProcessError(f"garage {arguments[0]} {arguments[1]} failed:\n{result.stderr}")
        return result.stdout
