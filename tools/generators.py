"""Load generators other than Roundel's own: wrk for the HTTP door, and pgbench for PostgreSQL.

Each takes the few flags of `roundel bench` that it can follow, and gives part of that command's
report. Neither counts in fractions of a second.
"""

import argparse
import base64
import math
import random
import re
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import postgres
from local_cluster import ProcessError

# So many values that a block of a table file seldom has one twice.
_VALUES = 4096
_SAMPLED_SHARE = 0.1


def _parse(flags: Sequence[object]) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("--workload")
    parser.add_argument("--no-preload", action="store_true")
    parser.add_argument("--seconds", type=lambda text: math.ceil(float(text)))
    defaults = {"keys": 10_000, "value-bytes": 1000, "concurrency": 64, "seed": 1}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    return parser.parse_args(list(map(str, flags)))


def _report(succeeded: int, seconds: float, p50_us: float, p99_us: float) -> dict[str, Any]:
    return {"succeeded": succeeded, "seconds": seconds, "throughput": succeeded / seconds,
            "latency_ms": {"p50": p50_us / 1000, "p99": p99_us / 1000}}


def wrk(address: str, flags: Sequence[object]) -> dict[str, Any]:
    """Its requests have no valid signature."""
    load = _parse(flags)
    chance = random.Random(load.seed)
    with tempfile.NamedTemporaryFile() as values:
        for _ in range(_VALUES):
            values.write(base64.b64encode(chance.randbytes(load.value_bytes)) + b"\n")
        values.flush()
        output = subprocess.check_output([
            "wrk", "--threads=1", f"--connections={load.concurrency}", "--timeout=60",
            f"--duration={load.seconds}", f"--script={Path(__file__).with_name('wrk.lua')}",
            f"http://{address}", "--", load.workload, str(load.keys), str(load.seed), values.name,
        ], text=True)
    answered, failed, micros, p50, p99 = map(int, output.splitlines()[-1].split())
    if failed:
        raise ProcessError(f"{failed} of wrk's requests failed:\n{output}")
    return _report(answered, micros / 1e6, p50, p99)


def fill_postgres(address: str, flags: Sequence[object]) -> None:
    """A table like that of `roundel bench`, with room in each page for updates to stay there."""
    load = _parse(flags)
    digests = " || ".join(
        f"sha512(int8send(n * {load.value_bytes} + {at}))" for at in range(0, load.value_bytes, 64))
    for statement in (
        "CREATE TABLE bench (pk bigint PRIMARY KEY, v bytea) WITH (fillfactor = 90)",
        f"INSERT INTO bench SELECT n, substr({digests}, 1, {load.value_bytes}) "
        f"FROM generate_series(0::bigint, {load.keys - 1}) n",
        "VACUUM (FREEZE, ANALYZE) bench",
        "CHECKPOINT",
    ):
        postgres.sql(address, statement)


def pgbench(address: str, flags: Sequence[object]) -> dict[str, Any]:
    """Every put has the same value, which its prepared statement holds and so is not sent."""
    load = _parse(flags)
    value = random.Random(load.seed).randbytes(load.value_bytes).hex()
    statement = {
        "put": f"INSERT INTO bench VALUES (:key, '\\x{value}') "
               "ON CONFLICT (pk) DO UPDATE SET v = excluded.v",
        "get": "SELECT v FROM bench WHERE pk = :key",
    }[load.workload]
    with tempfile.TemporaryDirectory() as folder:
        output = subprocess.run([
            *postgres.client("pgbench", address), "--no-vacuum", "--protocol=prepared", "--file=-",
            f"--client={load.concurrency}", f"--time={load.seconds}", f"--random-seed={load.seed}",
            "--log", f"--sampling-rate={_SAMPLED_SHARE}", "postgres",
        ], input=f"\\set key random(0, {load.keys - 1})\n{statement};\n", cwd=folder,
            capture_output=True, text=True)
        if output.returncode != 0:
            # Every client gives the same reason.
            raise ProcessError(f"pgbench failed:\n{output.stderr[:1000]}")
        [log] = Path(folder).iterdir()
        micros = [int(line.split()[2]) for line in log.read_text().splitlines()]
    [succeeded] = map(int, re.findall(r"actually processed: (\d+)", output.stdout))
    [rate] = map(float, re.findall(r"tps = (\S+)", output.stdout))
    percentiles = statistics.quantiles(micros, n=100)
    return _report(succeeded, succeeded / rate, percentiles[49], percentiles[98])
