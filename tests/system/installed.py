"""What `scripts/install sdk` gets from conda-forge for the tests."""

import functools
import subprocess
from pathlib import Path

import pytest

from local_cluster import ROOT


@functools.cache
def environment_of(pins):
    """The folder of the environment that this file pins. Skips the test if there is none."""
    folder = Path(subprocess.run(
        ["bash", "-c", 'source scripts/toolchain.sh && environment_of "$0"', pins],
        cwd=ROOT, capture_output=True, text=True, check=True).stdout.strip())
    if not folder.exists():
        pytest.skip(f"`scripts/install sdk` needs micromamba, mamba or conda to install {pins}")
    return folder
