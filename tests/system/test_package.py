"""What can be told of the packages without root. scripts/check-package installs them."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from local_cluster import BUILD_DIR, ROOT, Server, reserve_address, run


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build_setting(name):
    """From the build folder's cache, since its toolchain need not be on the PATH."""
    cache = (BUILD_DIR / "CMakeCache.txt").read_text()
    [value] = re.findall(rf"^{name}:\w+=(.*)", cache, re.MULTILINE)
    return value


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    # After `sudo cmake --install`, it is root's.
    (BUILD_DIR / "install_manifest.txt").unlink(missing_ok=True)
    output_of(build_setting("CMAKE_COMMAND"), "--install", BUILD_DIR, "--prefix", folder)
    return folder


def completions(prefix, line):
    words = ["roundel", *line.split(" ")]
    return output_of("bash", "-c", f"""
        source {shlex.quote(str(prefix))}/share/bash-completion/completions/roundel
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _roundel
        echo "${{COMPREPLY[@]}}"
    """, env={"PATH": f"{prefix}/bin:{os.defpath}"}).split()


@pytest.mark.parametrize("line, offered", [
    ("ta", ["table"]),
    ("table de", ["describe", "delete"]),
    ("table create songs --ha", ["--hash"]),
    ("dev --no-w", ["--no-wait-for-indexes"]),
    ("get table --consi", ["--consistent"]),
    ("node --data-dir ", []),
])
def test_bash_completes_commands_and_flags(prefix, line, offered):
    assert completions(prefix, line) == offered


def test_bash_offers_every_command_of_the_help(prefix):
    commands = run("--help").stdout.split("Commands:")[1]
    assert completions(prefix, "") == re.findall(r"^  (\S+)", commands, re.MULTILINE)


def test_the_installed_headers_and_protos_need_nothing_from_the_tree(prefix, tmp_path):
    output_of(build_setting("CMAKE_CXX_COMPILER"), "-std=c++20", "-M", "-I", prefix / "include",
              ROOT / "examples/cmake_project/hello.cc")
    assert os.listdir(prefix / "include") == ["roundel"]
    output_of("protoc", "-I", prefix / "share/roundel/proto", "-o", tmp_path / "descriptors",
              "roundel/v1/roundel.proto")


@pytest.mark.parametrize("version, found", [("0.1", True), ("0.2", True), ("0.99", False)])
def test_cmake_finds_the_client_for_this_release_or_an_earlier(prefix, tmp_path, version, found):
    project = shutil.copytree(ROOT / "examples/cmake_project", tmp_path / "project")
    text = (project / "CMakeLists.txt").read_text()
    assert "find_package(Roundel 0.1 " in text
    (project / "CMakeLists.txt").write_text(text.replace("Roundel 0.1", f"Roundel {version}"))
    toolchain = ("CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER", "CMAKE_MAKE_PROGRAM", "CMAKE_GENERATOR")
    result = subprocess.run(
        [build_setting("CMAKE_COMMAND"), "-S", project, "-B", tmp_path / "build",
         f"-DCMAKE_PREFIX_PATH={prefix}",
         *(f"-D{name}={build_setting(name)}" for name in toolchain)],
        capture_output=True, text=True)
    assert (result.returncode == 0) == found, result.stderr
    assert found or "compatible with requested version" in " ".join(result.stderr.split())


def test_the_settings_of_the_units_make_a_cluster(prefix, owned, tmp_path):
    ours = {"/var/lib/roundel": str(tmp_path / "data")}

    def settings(command):
        """The file as it is shipped, but with free ports and a folder of our own."""
        text = (prefix / f"share/roundel/{command}.env").read_text()
        shipped = dict(re.findall(r"^(ROUNDEL_\w+)=(.*)", text, re.MULTILINE))
        for value in shipped.values():
            if value.startswith("127.0.0.1:") and value not in ours:
                ours[value] = reserve_address()
        return {name: ours.get(value, value) for name, value in shipped.items()}

    owned(Server(tmp_path / "node.log", "node", env=settings("node"))).start()
    run("init", "--partitions", 1, env=settings("node"))
    router = owned(Server(tmp_path / "router.log", "router", env=settings("router"))).start()
    assert "is a router" in run("ping", "--endpoint", router.address).stdout
