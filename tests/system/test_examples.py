"""Every example prints what examples/expected holds, the second time too."""

import subprocess

import pytest

from local_cluster import BUILD_DIR, PATIENCE, ROOT, reserve_address

EXAMPLES = ROOT / "examples"
SOURCES = [*EXAMPLES.glob("*.cc"), *EXAMPLES.glob("*.py")]
NAMES = sorted(source.stem for source in SOURCES if source.stem != "common")


def run_example(name, endpoint):
    # For C++, examples/run would start a build, and of another folder than the one under test.
    compiled = (EXAMPLES / f"{name}.cc").exists()
    command = [BUILD_DIR / "examples" / f"example_{name}"] if compiled else [EXAMPLES / "run", name]
    return subprocess.run([*command, endpoint], capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.parametrize("name", NAMES)
def test_prints_what_is_expected(dev, name):
    expected = (EXAMPLES / "expected" / f"{name}.txt").read_text()
    for _ in range(2):
        result = run_example(name, dev.address)
        assert result.returncode == 0, result.stderr
        assert result.stdout == expected


@pytest.mark.parametrize("name", ["counter", "revisions"])
def test_says_in_one_line_that_no_server_is_there(name):
    endpoint = reserve_address()
    result = run_example(name, endpoint)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert endpoint in line
