"""Servers for the system tests: `/usr/bin/python3 -m pytest tests/system`.

A server that crashes, draws a sanitizer's report or does not exit with 0 fails its test at
teardown. Its log is in the test's temporary folder.
"""

import contextlib
import functools
import tempfile
from pathlib import Path

import pytest

from harness import connect
from local_cluster import Cluster, dev_server, run


@pytest.fixture(scope="session")
def dev(tmp_path_factory):
    """A `roundel dev` that all tests share, each with tables of its own.

    Its settings are the defaults, except that one test's load cannot split the next one's shards.
    """
    with dev_server(tmp_path_factory.mktemp("dev"), "--no-auto-split") as server:
        yield server.start()


@pytest.fixture(scope="session")
def stub(dev):
    """The gRPC API of `dev`."""
    return connect(dev)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """An S3 server that all tests share, each with a bucket of its own."""
    from s3_server import S3Server  # It needs boto3, which many tests do without.

    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="session")
def chromium():
    """A browser that all tests share."""
    from browser import start_chromium  # It needs Selenium, which most tests do without.

    with start_chromium() as driver:
        yield driver


@pytest.fixture
def page(chromium):
    """A browser.Page, for the console."""
    from browser import Page

    page = Page(chromium)
    yield page
    page.close()


@pytest.fixture
def roundel(dev):
    """roundel(*arguments) is local_cluster.run, against `dev`."""
    return functools.partial(run, env={"ROUNDEL_ENDPOINT": dev.address})


@pytest.fixture
def owned():
    """owned(server) returns the server or cluster, and stops it when the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def make_dev(owned, tmp_path):
    """make_dev(*flags) starts a `roundel dev` for this test alone."""
    return lambda *flags: owned(dev_server(_new_folder(tmp_path), *flags)).start()


@pytest.fixture
def make_cluster(owned, tmp_path):
    """make_cluster(**options) starts a healthy local_cluster.Cluster for this test alone."""
    return lambda **options: owned(Cluster(_new_folder(tmp_path), **options))


@pytest.fixture
def cluster(make_cluster):
    """Three node processes with four partitions, and two routers."""
    return make_cluster()


def _new_folder(parent):
    return Path(tempfile.mkdtemp(dir=parent))
