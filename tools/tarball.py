"""Makes the tarball of scripts/package: the binary, and every library that it needs but glibc.

    tarball.py ENVIRONMENT BUILD_FOLDER ARCHIVE

ENVIRONMENT is the conda environment in which the binary was built.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# The packages whose code is within the binary. The others are found by their shared libraries.
COMPILED_IN = {"cli11", "libboost-headers", "rocksdb"}
LIBRARY_FOLDER = "lib/roundel"


def output_of(*command: object) -> str:
    # No LD_ variable of the caller's may change which libraries are found.
    return subprocess.check_output(list(map(str, command)), text=True, env={"LC_ALL": "C"})


def replace_in(file: Path, old: str, new: str, padding: bytes) -> None:
    """Keeps the length, and so every offset in the file."""
    padded = new.encode().ljust(len(old.encode()), padding)
    assert len(padded) == len(old.encode())
    file.write_bytes(file.read_bytes().replace(old.encode(), padded))


def bundle_libraries(environment: Path, root: Path) -> list[Path]:
    """Returns the originals."""
    binary = root / "bin/roundel"
    found = map(Path, re.findall(r"=> (/.*) \(0x", output_of("/usr/bin/ldd", binary)))
    originals = [path for path in found if path.is_relative_to(environment)]
    if not originals:
        sys.exit(f"{sys.argv[0]}: the binary was not built in {environment}")
    (root / LIBRARY_FOLDER).mkdir()
    [strip] = environment.glob("bin/*-conda-linux-gnu-strip")
    for original in originals:
        copy = root / LIBRARY_FOLDER / original.name
        output_of(strip, "--strip-unneeded", "-o", copy, original)
        # OpenSSL looks there for settings and plugins. On another machine, anybody might own it.
        replace_in(copy, str(environment), "/opt/roundel", b"/")
    # The libraries already look for each other in their own folder.
    replace_in(binary, f"{environment}/lib\0", f"$ORIGIN/../{LIBRARY_FOLDER}\0", b"\0")
    return originals


def copy_licenses(environment: Path, libraries: list[Path], into: Path) -> None:
    """With a list of the packages, by which to tell whether a library's flaw is in this release."""
    bundled = {str(path.resolve().relative_to(environment.resolve())) for path in libraries}
    rows = []
    for record in sorted(environment.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        name, files = package["name"], package["files"]
        if name not in COMPILED_IN and bundled.isdisjoint(files):
            continue
        texts = [environment / file for file in files if file.startswith("share/licenses/")]
        texts += Path(package["extracted_package_dir"], "info/licenses").rglob("*")
        if not texts:
            sys.exit(f"{sys.argv[0]}: the licence of {name} is gone from conda's cache; "
                     f"delete {environment}, so that it is installed again")
        (into / name).mkdir(parents=True)
        notices = (text.read_bytes() for text in sorted(texts) if text.is_file())
        (into / name / "LICENSE").write_bytes(b"\n".join(notices))
        rows.append(f"{name} {package['version']}: {package['license']}\n")
    (into / "PACKAGES").write_text("".join(rows))


def main(environment: Path, build: Path, archive: Path) -> None:
    with tempfile.TemporaryDirectory() as stage:
        root = Path(stage, archive.name.removesuffix(".tar.gz"))
        output_of(environment / "bin/cmake", "--install", build, "--component", "server",
                  "--strip", "--prefix", root)
        libraries = bundle_libraries(environment, root)
        copy_licenses(environment, libraries, root / "share/doc/roundel/licenses")
        subprocess.check_call(["tar", "--create", "--gzip", "--file", archive, "--directory", stage,
                               "--sort=name", "--owner=0", "--group=0", "--mode=go=rX", root.name])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
