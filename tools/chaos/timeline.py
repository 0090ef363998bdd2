"""Draws a run as an SVG: throughput, latency and faults against one axis of time."""

import collections
import html
import math
from collections.abc import Callable, Sequence

from chaos.faults import Event
from chaos.history import Operation

_WIDTH, _LEFT, _RIGHT = 1400, 110, 20
_PANEL, _GAP, _LANE = 170, 44, 16
_MOST_POINTS = 900
_BLUE, _RED, _AMBER, _GREY = "#1f6fb2", "#c8372d", "#c77c02", "#667"

_Series = tuple[str, str, dict[int, float]]  # Its name, its colour, and its value in each step.


def draw(history: Sequence[Operation], events: Sequence[Event], seconds: float, title: str) -> str:
    step = math.ceil(seconds / _MOST_POINTS)
    latencies = collections.defaultdict(list)
    errors: collections.Counter[int] = collections.Counter()
    for op in history:
        errors[int(op.end // step)] += len(op.errors)
        if op.outcome == "ok":
            latencies[int(op.end // step)].append((op.end - op.start) * 1000)
    steps = range(int(seconds // step))

    def percentile(share: float) -> dict[int, float]:
        ranked = {i: sorted(latencies[i]) for i in steps if latencies[i]}
        return {i: values[int(share * len(values))] for i, values in ranked.items()}

    chart = _Chart(seconds, step, events, title)
    rates: list[_Series] = [
        ("answered", _BLUE, {i: len(latencies[i]) / step for i in steps}),
        ("failed attempts", _RED, {i: errors[i] / step for i in steps}),
    ]
    highest = max((rate for _, _, values in rates for rate in values.values()), default=0)
    ticks = _ticks(max(highest, 1), 4)
    chart.panel("Operations a second", rates, ticks, lambda rate: rate / ticks[-1])
    chart.panel(
        "Latency in ms, with retries",
        [("median", _BLUE, percentile(0.5)), ("99th percentile", _AMBER, percentile(0.99))],
        [10.0**power for power in range(-1, 6)],
        lambda millis: (math.log10(max(millis, 0.1)) + 1) / 6,
    )
    chart.lanes()
    return chart.finish()


def _ticks(highest: float, most: int) -> list[float]:
    """Round numbers from zero up to the first that reaches `highest`."""
    unit = 10.0 ** math.floor(math.log10(highest / most))
    spacing = next(unit * n for n in (1, 2, 5, 10) if unit * n * most >= highest)
    return [i * spacing for i in range(math.ceil(highest / spacing) + 1)]


class _Chart:
    """Adds its parts from the top down."""

    def __init__(self, seconds: float, step: int, events: Sequence[Event], title: str) -> None:
        self._seconds = seconds
        self._step = step
        self._events = events
        self._parts: list[str] = []
        self._text(_LEFT, 24, title, 'font-size="16" font-weight="bold"')
        self._top = 20 + _GAP

    def panel(
        self,
        name: str,
        series: Sequence[_Series],
        ticks: Sequence[float],
        scale: Callable[[float], float],
    ) -> None:
        def y(value: float) -> float:
            return self._top + _PANEL * (1 - scale(value))

        self._text(_LEFT, self._top - 10, name, 'font-weight="bold"')
        for event in self._events:
            self._bar(event, self._top, _PANEL, f'fill="{_GREY}" opacity="0.1"')
        for tick in ticks:
            self._rule(y(tick), f"{tick:g}")
        for i, (label, colour, values) in enumerate(series):
            self._text(_LEFT + 240 + 90 * i, self._top - 10, label, f'fill="{colour}"')
            # A step without a value leaves a gap.
            path = "".join(
                f"{'L' if at - 1 in values else 'M'}{self._x((at + 0.5) * self._step):.1f} "
                f"{y(value):.1f}"
                for at, value in values.items()
            )
            self._parts.append(f'<path d="{path}" fill="none" stroke="{colour}"/>')
        self._top += _PANEL + _GAP

    def lanes(self) -> None:
        self._text(_LEFT, self._top - 10, "Faults", 'font-weight="bold"')
        for kind in sorted({event.kind for event in self._events}):
            self._rule(self._top + _LANE / 2, kind)
            colour = _RED if kind == "exit" else _GREY
            for event in self._events:
                if event.kind == kind:
                    self._bar(event, self._top + 2, _LANE - 4, f'fill="{colour}"')
            self._top += _LANE

    def finish(self) -> str:
        for tick in _ticks(self._seconds, 15):
            if tick <= self._seconds:
                self._text(self._x(tick), self._top + 18, f"{tick:g} s", 'text-anchor="middle"')
        return "\n".join([
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {self._top + 32}"'
            ' font-family="sans-serif" font-size="12">',
            '<rect width="100%" height="100%" fill="white"/>',
            *self._parts,
            "</svg>\n",
        ])

    def _x(self, time: float) -> float:
        return _LEFT + (_WIDTH - _LEFT - _RIGHT) * time / self._seconds

    def _text(self, x: float, y: float, text: str, style: str) -> None:
        self._parts.append(f'<text x="{x:.1f}" y="{y:.1f}" {style}>{html.escape(text)}</text>')

    def _rule(self, y: float, label: str) -> None:
        self._parts.append(f'<path d="M{_LEFT} {y:.1f}H{_WIDTH - _RIGHT}" stroke="#ddd"/>')
        self._text(_LEFT - 8, y + 4, label, 'text-anchor="end"')

    def _bar(self, event: Event, y: float, height: float, style: str) -> None:
        x = self._x(event.start)
        width = max(self._x(event.end) - x, 1.5)
        tip = html.escape(f"{event.kind} {event.target} at {event.start:.1f} s")
        self._parts.append(
            f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" {style}>'
            f"<title>{tip}</title></rect>"
        )
