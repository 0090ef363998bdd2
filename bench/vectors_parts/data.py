"""Clustered vectors, and the exact answers to searches among them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy

Array = Any

TOP = 10
# An item is on the shelf of its number modulo this, so a filter on that keeps 1%.
SHELVES = 100
DIGITS = 7
# Of a point about its cluster's centre, where that of the centres is 1.
SPREAD = 0.7


class Cloud:
    """Item n has the vector `points[n]`, unless it is deleted. All have length 1, as those of most
    embedding models do, and DIGITS decimal places, so every system is given the same numbers."""

    def __init__(self, count: int, dimensions: int, clusters: int) -> None:
        self._random = numpy.random.default_rng(1)
        self._centres = self._random.standard_normal((clusters, dimensions), numpy.float32)
        self.points = self.draw(count)
        self.deleted: set[int] = set()

    def draw(self, count: int) -> Array:
        points = self._random.standard_normal((count, self._centres.shape[1]), numpy.float32)
        points *= SPREAD
        points += self._centres[self._random.integers(len(self._centres), size=count)]
        points /= numpy.linalg.norm(points, axis=1, keepdims=True)
        return points.round(DIGITS, out=points)

    def nearest(self, queries: Array, filtered: bool = False) -> list[list[int]]:
        """Nearest first. If `filtered`, query n sees only the shelf n % SHELVES."""
        answers = []
        for number, closeness in enumerate(queries @ self.points.T):
            closeness[list(self.deleted)] = -2
            first, step = (number % SHELVES, SHELVES) if filtered else (0, 1)
            seen = closeness[first::step]
            best = sorted(numpy.argpartition(-seen, TOP)[:TOP], key=lambda at: -float(seen[at]))
            answers.append([first + step * int(at) for at in best])
        return answers


def recall(found: Sequence[Sequence[int]], exact: Sequence[Sequence[int]]) -> float:
    return sum(len(set(a) & set(b)) for a, b in zip(found, exact)) / (TOP * len(found))


def as_text(points: Array, before: bytes, after: bytes) -> Iterator[bytes]:
    """Each vector's numbers, with commas between. Formatting them one by one would take longer than
    either system does to store them."""
    form = numpy.frombuffer(before + b"+0." + b"0" * DIGITS + after + b",", numpy.uint8)
    for start in range(0, len(points), 100):
        scaled = numpy.rint(points[start:start + 100] * 10.0**DIGITS).astype(numpy.int32)
        text = numpy.tile(form, (*scaled.shape, 1))
        text[..., len(before)] = numpy.where(scaled < 0, ord("-"), ord("+"))
        rest = numpy.minimum(abs(scaled), 10**DIGITS - 1)
        for place in reversed(range(DIGITS)):
            rest, digit = numpy.divmod(rest, 10)
            text[..., len(before) + 3 + place] = digit + ord("0")
        yield from (row.tobytes()[:-1] for row in text)
