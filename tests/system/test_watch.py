"""`roundel watch` moves its position only past records that were taken."""

import json
import os
import subprocess

import pytest

from api_table import Table
from harness import api
from local_cluster import BINARY, PATIENCE, environment

NUMBERS = list(range(20))
AWKWARD = "$(touch injected) `touch injected` '; touch injected #"


@pytest.fixture
def arguments(stub, roundel, tmp_path, monkeypatch):
    """For watching a disabled stream, which has a record for each of NUMBERS."""
    monkeypatch.chdir(tmp_path)
    table = Table(stub, stream_view=api.STREAM_VIEW_NEW_IMAGE)
    for number in NUMBERS:
        table.put({"pk": AWKWARD, "n": number})
    roundel("table", "update", table.name, "--stream", "off")
    return ["watch", table.name, "--from-oldest", "--position-file", "position"]


def numbers_in(text):
    return [json.loads(line)["new"]["n"] for line in text.splitlines()]


@pytest.mark.parametrize("handler, cause", [
    ("cat; exit 3", "exited with 3"),
    ("cat; kill -KILL $$", "signal 9"),
    ("false | cat", "exited with 1"),
    ("./missing", "exited with 127"),
    ("read -r line", "before it had read all of its input"),
    (" ", "--exec needs a command"),
])
def test_records_that_a_handler_did_not_take_come_again(roundel, arguments, tmp_path, handler,
                                                        cause):
    failed = roundel(*arguments, "--exec", handler, check=False)
    assert failed.returncode == 1 and cause in failed.stderr
    assert numbers_in(roundel(*arguments, "--exec", "cat").stdout) == NUMBERS
    assert roundel(*arguments, "--exec", "echo called").stdout == ""
    assert {path.name for path in tmp_path.iterdir()} == {"position", "position.lock"}


def test_a_kill_while_the_handler_runs_loses_nothing(dev, roundel, arguments):
    killed = subprocess.run(
        [BINARY, *arguments, "--endpoint", dev.address, "--exec", "kill -KILL $PPID"],
        env=environment(), timeout=PATIENCE)
    assert killed.returncode == -9
    assert numbers_in(roundel(*arguments, "--exec", "cat /dev/stdin").stdout) == NUMBERS


def test_a_handler_that_outlives_watch_ends_before_the_next_begins(dev, arguments, tmp_path):
    def watch(handler):
        return subprocess.Popen([BINARY, *arguments, "--endpoint", dev.address, "--exec", handler],
                                env=environment(), stderr=subprocess.PIPE, text=True)

    os.mkfifo("go")
    assert watch("kill -KILL $PPID; cat go; echo first >>order").wait(PATIENCE) == -9
    second = watch("echo second >>order")
    assert "waiting for another watch" in second.stderr.readline()
    (tmp_path / "go").write_text("")
    assert second.wait(PATIENCE) == 0
    assert (tmp_path / "order").read_text().split()[:2] == ["first", "second"]


def test_a_pipe_is_refused_and_a_file_is_not(dev, roundel, arguments, tmp_path):
    piped = roundel(*arguments, check=False)
    assert (piped.returncode, piped.stdout) == (1, "") and "--exec" in piped.stderr

    def watch_into(path):
        with open(path, "a") as output:
            return subprocess.run([BINARY, *arguments, "--endpoint", dev.address], stdout=output,
                                  env=environment(), timeout=PATIENCE).returncode

    (tmp_path / "changes").write_text('{"cut sho')
    assert [watch_into(path) for path in ("/dev/full", "changes", "changes")] == [1, 0, 0]
    assert numbers_in((tmp_path / "changes").read_text().partition("\n")[2]) == NUMBERS
