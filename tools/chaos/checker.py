"""Decides whether a history could have come from one machine that did one thing at a time.

Linearizability holds for a history if it holds for each item, so items are checked apart.
"""

import bisect
import collections
import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from chaos import bank
from chaos.history import Operation


def check(history: Iterable[Operation]) -> list[str]:
    """The first violation on each item; none if the history is good."""
    registers = collections.defaultdict(list)
    counters = collections.defaultdict(list)
    audits = []
    for op in history:
        if op.outcome == "rejected":
            continue
        if op.kind in ("write", "swap") or (op.kind, op.outcome) == ("read", "ok"):
            registers[op.key].append(op)
        elif op.kind in ("add", "transfer") or (op.kind, op.outcome) == ("count", "ok"):
            counters[op.key].append(op)
        elif op.items is not None:
            audits.append(op)
            for teller in bank.ROUTES:
                count = Operation("count", teller, op.start, op.end, saw=op.items[teller])
                counters[teller].append(count)
    findings = [
        *map(_register_violations, registers.values()),
        *map(_counter_violations, counters.values()),
        _torn_audits(audits),
    ]
    return [violation for found in findings for violation in itertools.islice(found, 1)]


def _describe(op: Operation) -> str:
    return f"{op.key}: the {op.kind} from {op.start:.4f} s to {op.end:.4f} s"


# A register's value, and which of the operations in flight have taken effect.
_State = tuple[int | None, frozenset[int]]


def _register_violations(history: Sequence[Operation]) -> Iterator[str]:
    """Sweeps through time with every state that the operations so far can have led to.

    An operation takes effect as late as it can: at its own end, or at that of one that needs it.
    """
    ops = list(_without_unknowns(history))
    starts = [(op.start, False, i) for i, op in enumerate(ops)]
    ends = [(op.end, True, i) for i, op in enumerate(ops)]
    states: set[_State] = {(None, frozenset())}
    in_flight: dict[int, Operation] = {}
    for _, is_end, i in sorted(starts + ends):
        if not is_end:
            in_flight[i] = ops[i]
            continue
        before, states = states, _states_after(i, states, in_flight)
        if not states:
            possible = " or ".join(sorted({str(value) for value, _ in before}))
            yield f"{_describe(ops[i])} saw {ops[i].saw}, when the value was {possible}"
            return
        del in_flight[i]


def _without_unknowns(history: Sequence[Operation]) -> Iterator[Operation]:
    """Settles each write of unknown outcome, which would otherwise be in flight for ever.

    Values are unique. If one was seen, its write took effect before the first witness ended. If
    not, leaving the write out changes no answer.
    """
    seen_by: dict[int | None, float] = collections.defaultdict(lambda: math.inf)
    unknown = {op.wrote: op for op in history if op.outcome == "unknown"}
    for op in history:
        if op.outcome == "ok":
            yield op
            if op.kind != "write":
                seen_by[op.saw] = min(seen_by[op.saw], op.end)
    # A swap that took effect is a witness itself, so go by who was seen first.
    while seen := [value for value in unknown if value in seen_by]:
        op = unknown.pop(min(seen, key=seen_by.__getitem__))
        end = max(op.start, seen_by[op.wrote])
        yield dataclasses.replace(op, end=end)
        if op.kind == "swap":
            seen_by[op.saw] = min(seen_by[op.saw], end)


def _states_after(ending: int, states: set[_State], in_flight: dict[int, Operation]) -> set[_State]:
    """Those reached by letting operations in flight take effect, until `ending` has."""
    reached: set[_State] = set()
    visited: set[_State] = set()
    frontier = list(states)
    while frontier:
        value, done = frontier.pop()
        # A read changes nothing, so it may as well happen at its first chance.
        done |= {i for i, op in in_flight.items() if op.kind == "read" and op.saw == value}
        if ending in done:
            reached.add((value, done - {ending}))
        elif (value, done) not in visited:
            visited.add((value, done))
            frontier += [
                (op.wrote, done | {i})
                for i, op in in_flight.items()
                if i not in done and (op.kind == "write" or (op.kind == "swap" and op.saw == value))
            ]
    return reached


def _counter_violations(history: Sequence[Operation]) -> Iterator[str]:
    """The counts give the order away, so there is nothing to search for."""
    adds = [op for op in history if op.kind != "count"]
    begun = sorted(op.start for op in adds)
    acknowledged = sorted(op.end for op in adds if op.outcome == "ok")
    unnumbered = sorted(op.start for op in adds if op.saw is None)
    numbers = sorted(op.saw for op in adds if op.saw is not None)
    for number, following in itertools.pairwise(numbers):
        if number == following:
            yield f"{history[0].key}: two additions both made {number}, so one was lost"

    witnesses = sorted((op.end, op.saw) for op in history if op.saw is not None)
    highest = list(itertools.accumulate([0] + [count for _, count in witnesses], max))
    for op in sorted(history, key=lambda op: op.end):
        if op.saw is None:
            continue
        known = max(
            highest[bisect.bisect_left(witnesses, (op.start,))],
            bisect.bisect_left(acknowledged, op.start),
        )
        if op.saw < known + (op.kind == "add"):
            yield f"{_describe(op)} saw {op.saw} after {known} was known: stale or lost"
        # Each number that no addition was told must belong to one that was told none.
        unclaimed = op.saw - bisect.bisect_right(numbers, op.saw)
        if (
            unclaimed > bisect.bisect_right(unnumbered, op.end)
            or op.saw > bisect.bisect_right(begun, op.end)
        ):
            yield f"{_describe(op)} saw {op.saw}, more than the additions explain: doubled"


def _torn_audits(audits: Iterable[Operation]) -> Iterator[str]:
    """Every audit shows whole transfers, and all that the audit before it showed."""
    previous = dict.fromkeys(bank.ROUTES, 0)
    seen = [(audit.items, audit) for audit in audits if audit.items]
    for items, audit in sorted(seen, key=lambda pair: sum(pair[0][t] for t in bank.ROUTES)):
        expected = dict.fromkeys(bank.ITEMS, 0)
        for teller in bank.ROUTES:
            for item, change in bank.changes(teller).items():
                expected[item] += change * items[teller]
        if items != expected:
            yield f"{_describe(audit)} saw part of a transfer: {items}"
        if any(items[teller] < previous[teller] for teller in bank.ROUTES):
            yield f"{_describe(audit)} saw {items} and another {previous}: two orders of transfers"
        previous = items
