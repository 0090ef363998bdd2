"""How the scripts choose and install a toolchain. scripts/check-builds tries the real ones."""

import shutil
import subprocess

import pytest

from local_cluster import ROOT

TOOLS = "bash cut dirname flock grep mkdir nproc rm sed sha256sum touch uname".split()
# Its environments hold a compiler, and a CMake and a Ninja that only say how they were called.
CLIENT = r"""#!/bin/bash
echo "${0##*/} $*"
[[ ! -v BROKEN ]] || exit 1
while [[ $1 != --prefix ]]; do shift; done
mkdir -p "$2/bin"
touch "$2/bin/$(uname -m)-conda-linux-gnu-g++"
for tool in cmake ninja; do
  echo -e '#!/bin/bash\necho "${0##*/} $*"' >"$2/bin/$tool"
  /bin/chmod +x "$2/bin/$tool"
done
"""


class Checkout:
    """A copy of the scripts, on a machine whose only conda client is a fake."""

    def __init__(self, folder, client="micromamba"):
        self.root = folder / "checkout"
        shutil.copytree(ROOT / "scripts", self.root / "scripts")
        shutil.copy(ROOT / "environment.yml", self.root)
        self.env = {"PATH": folder / "bin", "HOME": folder}
        (folder / "bin").mkdir()
        for tool in TOOLS:
            (folder / "bin" / tool).symlink_to(shutil.which(tool))
        if client:
            (folder / "bin" / client).write_text(CLIENT)
            (folder / "bin" / client).chmod(0o755)

    def build(self, *arguments, status=0, **env):
        result = subprocess.run([self.root / "scripts/build", *arguments], env=self.env | env,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert result.returncode == status, result.stdout
        return result.stdout

    def configured_with(self, *settings):
        (self.root / "build").mkdir()
        (self.root / "build/CMakeCache.txt").write_text("\n".join(settings))


@pytest.mark.parametrize("client", ["micromamba", "mamba", "conda"])
def test_any_client_installs_the_pins_once_from_conda_forge_alone(tmp_path, client):
    checkout = Checkout(tmp_path, client)
    output = checkout.build()
    assert f"{client} create" in output
    assert "--override-channels --channel conda-forge gxx=" in output
    assert " rocksdb=" in output
    assert f"-DCMAKE_CXX_COMPILER={tmp_path}/.cache/roundel/" in output
    assert f"{client} create" not in checkout.build()


def test_a_new_pin_makes_a_new_environment_and_a_comment_does_not(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.build()
    for line, anew in ("# A comment.\n", False), ("  - zstd=1.5\n", True):
        with (checkout.root / "environment.yml").open("a") as file:
            file.write(line)
        assert ("micromamba create" in checkout.build()) == anew


def test_an_install_that_failed_is_made_again(tmp_path):
    checkout = Checkout(tmp_path)
    assert "ninja -C" not in checkout.build(status=1, BROKEN="1")
    assert "micromamba create" in checkout.build()


def test_a_folder_of_another_toolchain_is_built_anew_in_its_own_way(tmp_path):
    checkout = Checkout(tmp_path)
    assert "--fresh" not in checkout.build()
    checkout.configured_with("CMAKE_CXX_COMPILER:FILEPATH=/usr/bin/c++", "ROUNDEL_TESTS:BOOL=ON")
    output = checkout.build("--no-tests")
    for expected in "another toolchain", "--fresh", "ROUNDEL_TESTS=ON":
        assert expected in output


@pytest.mark.parametrize("toolchain, complaint", [
    ("conda", "needs micromamba, mamba or conda on the PATH"),
    ("debian", "not conda or system"),
])
def test_a_toolchain_that_cannot_be_had_is_refused(tmp_path, toolchain, complaint):
    assert complaint in Checkout(tmp_path, client=None).build(status=1, ROUNDEL_TOOLCHAIN=toolchain)
