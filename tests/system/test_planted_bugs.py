"""scripts/plant-bugs takes minutes. This only keeps its bugs in step with the code."""

import subprocess

from local_cluster import ROOT


def test_every_bug_still_fits_its_file():
    listed = subprocess.run([ROOT / "scripts/plant-bugs", "--list"], capture_output=True, text=True)
    assert listed.returncode == 0, listed.stderr
    assert len(listed.stdout.splitlines()) >= 6
