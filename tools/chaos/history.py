"""What the clients asked and what they were told, which is all that the checker sees."""

import dataclasses
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

# "ok" took effect between its start and its end, and "rejected" never does. "unknown" takes effect
# at most once, at any time after its start.
Outcome = Literal["ok", "rejected", "unknown"]


@dataclasses.dataclass(frozen=True, slots=True)
class Operation:
    """One request with all its retries. Times are seconds on one monotonic clock.

    | kind     | on         | `wrote`     | `saw`                                             |
    | write    | a register | a new value |                                                   |
    | swap     | a register | a new value | the value that its condition demands              |
    | read     | a register |             | its value, or None; a failed condition is one too |
    | add      | a counter  |             | the new count                                     |
    | count    | a counter  |             | the count                                         |
    | transfer | a teller   |             |                                                   |
    | audit    | the bank   |             | nothing; `items` has every account and teller     |

    No two operations write the same value to a register.
    """

    kind: Literal["write", "swap", "read", "add", "count", "transfer", "audit"]
    key: str
    start: float
    end: float
    outcome: Outcome = "ok"
    saw: int | None = None
    wrote: int | None = None
    items: dict[str, int] | None = None
    errors: tuple[str, ...] = ()  # Of each attempt that failed.


def save(history: Iterable[Operation], path: Path) -> None:
    """Writes one JSON object to a line."""
    with path.open("w") as file:
        for operation in history:
            print(json.dumps(dataclasses.asdict(operation)), file=file)


def load(path: Path) -> list[Operation]:
    with path.open() as file:
        return [
            Operation(**fields | {"errors": tuple(fields["errors"])})
            for fields in map(json.loads, file)
        ]
