"""The ways in which one file of a node's folder is damaged."""

import dataclasses
import itertools
import random
import re
from collections.abc import Iterator
from pathlib import Path

BLOCK = 512
PLACES = ("start", "middle", "end")
# These have a place. An "old block" is a write that the disk has dropped.
LOCAL_WAYS = ("flip", "zero", "cut", "old block")
WHOLE_WAYS = ("remove", "old file")
# These kinds of file come up three times as often as the others.
HOLD_DATA = (".sst", ".log", "MANIFEST-*")


@dataclasses.dataclass(frozen=True)
class Damage:
    file: Path  # From the node's folder.
    way: str
    offset: int
    content: bytes | None = dataclasses.field(repr=False)  # What is left of the file.

    def __str__(self) -> str:
        return f"{self.file}: {self.way}" + (f" at {self.offset}" * (self.way in LOCAL_WAYS))

    def apply(self, folder: Path) -> None:
        if self.content is None:
            (folder / self.file).unlink()
        else:
            (folder / self.file).write_bytes(self.content)


def kind_of(file: Path) -> str:
    return re.sub(r"\d+", "*", str(file))


def files_by_kind(folder: Path) -> dict[str, list[Path]]:
    kinds: dict[str, list[Path]] = {}
    for file in sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file()):
        kinds.setdefault(kind_of(file), []).append(file)
    return kinds


def damages(folder: Path, earlier: Path, rng: random.Random) -> Iterator[Damage]:
    """Goes through every kind of file, way and place in shuffled rounds, and repeats no result.

    `earlier` is an older copy of `folder`. A file that it lacks is replaced by another of its kind.
    """
    files, old_files = files_by_kind(folder), files_by_kind(earlier)
    ways = [*itertools.product(LOCAL_WAYS, PLACES), *((way, "start") for way in WHOLE_WAYS)]
    kinds = [kind for kind in files for _ in range(3 if kind.endswith(HOLD_DATA) else 1)]
    grid = list(itertools.product(kinds, ways))
    seen: set[tuple[Path, int]] = set()
    while True:
        for kind, (way, place) in rng.sample(grid, len(grid)):
            file = rng.choice(files[kind])
            content = (folder / file).read_bytes()
            old_file = file if file in old_files[kind] else rng.choice(old_files[kind])
            offset = _offset(content, place, rng)
            left = _left_of(content, (earlier / old_file).read_bytes(), way, offset, rng)
            if left != content and (file, hash(left)) not in seen:
                seen.add((file, hash(left)))
                yield Damage(file, way, offset, left)


def _offset(content: bytes, place: str, rng: random.Random) -> int:
    # A log ends in zeros that were never written.
    size = max(len(content.rstrip(b"\0")), 1)
    edge = rng.randrange(min(size, rng.choice((16, 128, 2048))))
    return {"start": edge, "middle": rng.randrange(size), "end": size - 1 - edge}[place]


def _left_of(content: bytes, old: bytes, way: str, at: int, rng: random.Random) -> bytes | None:
    def with_block(block: bytes) -> bytes:
        start = at - at % BLOCK
        patched = content[:start] + block.ljust(BLOCK, b"\0") + content[start + BLOCK:]
        return patched[:len(content)]

    match way:
        case "flip":
            flipped = bytes(byte ^ 1 << rng.randrange(8) for byte in content[at:at + 1])
            return content[:at] + flipped + content[at + 1:]
        case "zero":
            return with_block(b"")
        case "old block":
            return with_block(old[at - at % BLOCK:][:BLOCK])
        case "cut":
            return content[:at]
        case "old file":
            return old
    return None
