"""Damages one node's folder in many ways, and checks each time that the cluster answers rightly
and heals. See docs/fault-testing.md."""

import argparse
import collections
import itertools
import random
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from damage.trial import Trial, WrongAnswer
from damage.ways import kind_of
from local_cluster import BINARY, BUILD_DIR, FAILURES

OUTCOMES = ("unharmed", "salvaged", "replaced", "FAILED")


def sweep(seed: int, cases: int, out: Path, encrypted: bool) -> list[tuple[str, str]]:
    """The kind of file and the outcome of each case. The logs of a failure are copied to `out`."""
    results = []
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder), seed, encrypted)
        for case, damage in enumerate(itertools.islice(trial.damages(), cases)):
            try:
                outcome = trial.run(damage)
            except (WrongAnswer, *FAILURES) as failure:
                outcome = "FAILED"
                kept = shutil.copytree(folder, out / f"{seed}-{case}", dirs_exist_ok=True)
                print(f"{damage}: {failure}; see {kept}", flush=True)
            results.append((kind_of(damage.file), outcome))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/damage-sweep", description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--clusters", type=int, default=10, help="that run side by side")
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 20))
    parser.add_argument("--out", type=Path, default=BUILD_DIR / "damage-sweep")
    parser.add_argument("--encrypted", action="store_true", help="give the nodes a key")
    flags = parser.parse_args()
    if not BINARY.exists():
        sys.exit(f"scripts/damage-sweep: {BINARY} is missing; run scripts/build")
    if not 0 < flags.clusters <= flags.cases:
        parser.error("--clusters must be between 1 and --cases")

    print(f"Seed {flags.seed}", flush=True)
    with ThreadPoolExecutor(flags.clusters) as pool:
        sizes = (len(range(i, flags.cases, flags.clusters)) for i in range(flags.clusters))
        shares = [pool.submit(sweep, flags.seed + i, n, flags.out, flags.encrypted)
                  for i, n in enumerate(sizes)]
        counts = collections.Counter(result for share in shares for result in share.result())

    print(f"{'':<22}" + "".join(f"{outcome:>10}" for outcome in OUTCOMES))
    for kind in sorted({kind for kind, _ in counts}):
        print(f"{kind:<22}" + "".join(f"{counts[kind, outcome]:>10}" for outcome in OUTCOMES))
    failed = sum(count for (_, outcome), count in counts.items() if outcome == "FAILED")
    print(f"{failed} of {counts.total()} cases failed")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
