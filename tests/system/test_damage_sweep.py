"""A small run of scripts/damage-sweep, and proof that its checks can fail."""

import itertools
import random
import subprocess

import pytest

from damage.trial import Trial, WrongAnswer
from damage.ways import LOCAL_WAYS, WHOLE_WAYS, damages
from local_cluster import ROOT


def test_a_small_sweep_passes(tmp_path):
    result = subprocess.run(
        [ROOT / "scripts/damage-sweep", "--cases=12", "--clusters=4", "--seed=1",
         "--out", tmp_path],
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0 and "0 of 12 cases failed" in result.stdout, result.stdout


def test_a_short_answer_is_caught(tmp_path):
    trial = Trial(tmp_path, seed=1)
    trial.items["never written"] = {"pk": {"S": "never written"}}
    with pytest.raises(WrongAnswer, match="never written"):
        trial.run(next(trial.damages()))


def test_every_kind_of_file_is_damaged_in_every_way_and_never_twice_alike(tmp_path):
    rng = random.Random(1)
    for copy, names in ("now", ["SYNCED", "7.sst", "9.sst"]), ("earlier", ["SYNCED", "5.sst"]):
        (tmp_path / copy).mkdir()
        for name in names:
            (tmp_path / copy / name).write_bytes(rng.randbytes(5000))
    made = list(itertools.islice(damages(tmp_path / "now", tmp_path / "earlier", rng), 300))
    assert len({(damage.file, damage.content) for damage in made}) == len(made)
    assert all(damage.content != (tmp_path / "now" / damage.file).read_bytes() for damage in made)
    assert {(damage.file.suffix, damage.way) for damage in made} == {
        *itertools.product(["", ".sst"], LOCAL_WAYS + WHOLE_WAYS)}
