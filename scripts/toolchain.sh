#!/usr/bin/env bash
# Which compiler and libraries to build with, and where. The other scripts source this at the root of
# the repository.
#   ROUNDEL_TOOLCHAIN=conda     those of environment.yml; the default if a conda client is on the PATH
#   ROUNDEL_TOOLCHAIN=system    Debian's packages
#   ROUNDEL_BUILD_DIR=FOLDER    in place of build/
# shellcheck disable=SC2034 # The variables are for those scripts.

fail() {
  echo "scripts/${0##*/}: $*" >&2
  exit 1
}

# Where the environment of the file $1 lives. Checkouts share it for as long as they pin the same.
environment_of() {
  echo "${XDG_CACHE_HOME:-$HOME/.cache}/roundel/$(sed 's/ *#.*//; /^$/d' "$1" | sha256sum | cut -c -12)"
}

build_dir=${ROUNDEL_BUILD_DIR:-build}
conda_client=$(type -P micromamba || type -P mamba || type -P conda || true)
toolchain=${ROUNDEL_TOOLCHAIN:-${conda_client:+conda}}
case ${toolchain:=system} in
  conda)
    prefix=$(environment_of environment.yml)
    compilers=$prefix/bin/$(uname -m)-conda-linux-gnu-
    ;;
  system)
    prefix=/usr
    compilers=/usr/bin/
    ;;
  *) fail "ROUNDEL_TOOLCHAIN is '$toolchain', and not conda or system" ;;
esac
