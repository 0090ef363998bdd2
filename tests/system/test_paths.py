"""No command takes a URL for a path, except s3:// where it says so."""

import re

import pytest

from local_cluster import run

# What a command needs before it looks at its other flags.
REQUIRED = {"--data-dir": "data", "--to": "now", "--from": "from", "--seeds": "127.0.0.1:1",
            "--listen": "127.0.0.1:0", "--grpc": "127.0.0.1:0", "--role": "admin",
            "--source-endpoint": "http://127.0.0.1:1", "--hash": "pk:S",
            "--every": "1h", "--keep": "1d", "--table": "table"}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def commands(words=()):
    """Each command, with its help."""
    text = run(*words, "--help").stdout
    listing = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    yield words, text
    for name in re.findall(r"^  ([\w-]+)", listing, re.M):
        yield from commands((*words, name))


def test_every_flag_for_a_path_refuses_a_url(tmp_path):
    seen = set()
    for words, text in commands():
        usage = re.search(r"^Usage: (.*)", text, re.M)[1]
        positionals = [{"PARTITION": "1", "KEY": '{"a": 1}'}.get(name, "127.0.0.1:1")
                       for name in re.findall(r"(?<= )[A-Z]+\b", usage)]
        required = re.findall(r"^  (--[\w-]+) \S+\s+.*\(required\)", text, re.M)
        values = REQUIRED | ({"--to": "s3://bucket/x"} if "schedule" in words else {})
        needed = [word for flag in required for word in (flag, values[flag])]
        for flag, kind in re.findall(r"^  (--[\w-]+) (DIR|FILE|PATH|LOCATION)\b", text, re.M):
            seen.add(flag)
            scheme = "gs" if kind == "LOCATION" else "s3"
            result = run(*words, *positionals, *needed, flag, f"{scheme}://bucket/x", check=False)
            assert result.returncode == 2, (words, result.stderr)
            assert re.search(f"{flag}: '{scheme}:.*' is a URL", result.stderr), words
    assert seen >= {
        "--to", "--from", "--data-dir", "--dir", "--certs", "--ca", "--key-file", "--save",
        "--tls-cert", "--tls-key", "--position-file", "--source-ca", "--on-failure"}
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("url", [
    "gs://b/x", "S3:/b/x", "s3:b/x", "me@host:dir", "file:///x", "git+ssh://me:secret@b/x"])
def test_arguments_and_variables_refuse_one_too(tmp_path, url):
    for result in (run("export", "table", url, check=False),
                   run("import", "table", url, check=False),
                   run("certs", env={"ROUNDEL_DIR": url}, check=False)):
        assert result.returncode == 2
        assert "is a URL" in result.stderr and "secret" not in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("url", ["s3://", "s3:///x", "s3://me:secret@b/x", "s3://host:9000/b"])
def test_s3_needs_a_buckets_name(url):
    result = run("backup", "--to", url, check=False)
    assert result.returncode == 2
    assert "a bucket's name" in result.stderr and "secret" not in result.stderr


@pytest.mark.parametrize("path", ["./s3://bucket", "at-12:30/certs", "a/b:/c"])
def test_a_path_may_have_a_colon(tmp_path, path):
    run("certs", "--dir", path)
    assert (tmp_path / path / "ca.pem").exists()
