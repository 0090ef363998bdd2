"""The checker of scripts/chaos accepts what one machine could have done, and nothing else."""

import dataclasses
import itertools
import math
import random
import subprocess
from xml.etree import ElementTree

import pytest

from chaos import bank, history, timeline
from chaos.checker import check
from chaos.faults import Event
from chaos.history import Operation
from local_cluster import ROOT


def write(value, start, end, outcome="ok"):
    return Operation("write", "r", start, end, outcome, wrote=value)


def swap(expected, value, start, end, outcome="ok"):
    return Operation("swap", "r", start, end, outcome, saw=expected, wrote=value)


def read(value, start, end):
    return Operation("read", "r", start, end, saw=value)


def add(made, start, end, outcome="ok"):
    return Operation("add", "c", start, end, outcome, saw=made)


def count(value, start, end):
    return Operation("count", "c", start, end, saw=value)


def transfer(teller, start, end, outcome="ok"):
    return Operation("transfer", f"teller{teller}", start, end, outcome)


def audit(tellers, start, end, **overrides):
    """Shows one transfer for each mention of a teller."""
    items = dict.fromkeys(bank.ITEMS, 0)
    for teller in tellers:
        for item, change in bank.changes(f"teller{teller}").items():
            items[item] += change
    return Operation("audit", "bank", start, end, items=items | overrides)


GOOD = {
    "reads during a write": [write(1, 0, 9), read(None, 1, 2), read(1, 3, 4)],
    "a late unknown write": [write(1, 0, 1, "unknown"), write(2, 2, 3), read(1, 4, 5)],
    "an unknown write that never lands": [write(1, 0, 1, "unknown"), read(None, 2, 3)],
    "a chain of unknowns": [write(1, 0, 1, "unknown"), swap(1, 2, 2, 3, "unknown"), read(2, 4, 5)],
    "overlapping additions": [add(2, 0, 3), add(1, 1, 2), count(2, 4, 5)],
    "a late unknown addition": [add(None, 0, 1, "unknown"), add(1, 2, 3), add(3, 4, 5)],
    "audits during a transfer": [transfer(0, 0, 9), audit([], 1, 2), audit([0], 3, 4)],
}
BAD = {
    "a stale read": [write(1, 0, 1), write(2, 2, 3), read(1, 4, 5)],
    "a read that goes back": [write(1, 0, 9), read(1, 1, 2), read(None, 3, 4)],
    "a lost write": [write(1, 0, 1), read(None, 2, 3)],
    "a doubled write": [write(1, 0, 9), read(1, 1, 2), write(2, 3, 4), read(1, 5, 6)],
    "a doubled unknown write": [
        write(1, 0, 1, "unknown"), read(1, 2, 3), write(2, 4, 5), read(1, 6, 7),
    ],
    "a rejected write that lands": [write(1, 0, 1, "rejected"), read(1, 2, 3)],
    "a read of the future": [read(1, 0, 1), write(1, 2, 3, "unknown")],
    "two winners of a condition": [swap(None, 1, 0, 3), swap(None, 2, 1, 2)],
    "a stale count": [add(1, 0, 1), count(0, 2, 3)],
    "a lost addition": [add(1, 0, 3), add(1, 1, 2)],
    "a doubled addition": [add(1, 0, 1), add(3, 2, 3)],
    "a doubled unknown addition": [add(None, 0, 1, "unknown"), count(2, 2, 3)],
    "a rejected addition that lands": [add(None, 0, 1, "rejected"), count(1, 2, 3)],
    "a lost transfer": [transfer(0, 0, 1), audit([], 2, 3)],
    "a doubled transfer": [transfer(0, 0, 1), audit([0, 0], 2, 3)],
    "half a transfer": [transfer(0, 0, 9), audit([0], 1, 2, account1=0)],
    "two orders of transfers": [
        transfer(0, 0, 9), transfer(2, 0, 9), audit([0], 1, 8), audit([2], 1, 8),
    ],
}


@pytest.mark.parametrize("name", GOOD)
def test_it_accepts(name):
    assert check(GOOD[name]) == []


@pytest.mark.parametrize("name", BAD)
def test_it_refuses(name):
    assert len(check(BAD[name])) == 1


def has_an_order(ops, value):
    """The definition of linearizability, by trying every order."""
    first_end = min((op.end for op in ops if op.outcome == "ok"), default=math.inf)
    if first_end == math.inf:
        return True
    for op in ops:
        after = value + 1 if op.kind == "add" else op.wrote or value
        fits = {
            "write": True, "add": op.saw in (None, after),
        }.get(op.kind, op.saw == value)
        if op.start <= first_end and fits and has_an_order([o for o in ops if o is not op], after):
            return True
    return False


def random_history(rng, kinds, value):
    """What one machine would answer, but that now and then an answer is replaced."""
    ops = []
    for moment in range(1, 8):
        kind = rng.choice(kinds)
        outcome = "unknown" if kind in ("write", "swap", "add") and rng.random() < 0.3 else "ok"
        wrote = moment if kind in ("write", "swap") else None
        after = value + 1 if kind == "add" else wrote or value
        saw = after if kind == "add" else value
        if rng.random() < 0.15:
            saw = rng.randrange(moment + 1)
        if kind == "write" or (kind, outcome) == ("add", "unknown"):
            saw = None
        start, end = moment - rng.uniform(0, 3), moment + rng.uniform(0, 3)
        ops.append(Operation(kind, "item", start, end, outcome, saw, wrote))
        if outcome == "ok" or rng.random() < 0.5:
            value = after
    return ops


@pytest.mark.parametrize("kinds, initial", [
    (["write", "swap", "read"], None), (["add", "count"], 0),
])
def test_it_agrees_with_a_search_of_every_order(kinds, initial):
    verdicts = []
    for seed in range(1500):
        ops = random_history(random.Random(seed), kinds, initial)
        verdicts.append(has_an_order(ops, initial))
        assert verdicts[-1] == (check(ops) == []), f"seed {seed}"
    assert min(verdicts.count(True), verdicts.count(False)) > 200


def test_the_command_checks_a_saved_history(tmp_path):
    def verdict(ops):
        history.save(ops, tmp_path / "history.jsonl")
        command = [ROOT / "scripts/chaos", "--check", tmp_path / "history.jsonl"]
        result = subprocess.run(command, capture_output=True, text=True)
        return result.returncode, result.stdout.splitlines()[-1]

    good = [swap(None, 1, 0, 1), add(1, 0, 1), transfer(0, 0, 1), audit([0], 2, 3)]
    assert verdict(good)[0] == 0
    assert verdict([*good, read(None, 2, 3)]) == (
        1, "FAILED: r: the read from 2.0000 s to 3.0000 s saw None, when the value was 1"
    )
    strange = dataclasses.replace(write(2, 2, 3, "rejected"), errors=("ValidationException",))
    assert verdict([*good, strange])[0] == 1


def test_the_timeline_names_each_fault():
    ops = list(itertools.chain(*GOOD.values()))
    drawing = timeline.draw(ops, [Event("kill", "node1", 2, 4)], 10, "a <run>")
    texts = set(ElementTree.fromstring(drawing).itertext())
    assert {"a <run>", "kill", "kill node1 at 2.0 s"} <= texts
