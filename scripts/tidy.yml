# clang-tidy for the conda toolchain. It passes over the libraries' headers, which take Debian's
# release most of its time.
name: roundel-tidy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22.1
  - clang-22=22.1 # It has the built-in headers.
