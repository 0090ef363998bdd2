# The pinned compiler and libraries. The scripts build with these wherever micromamba, mamba or conda
# is on the PATH; see docs/install.md.
name: roundel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=16.2
  - sysroot_linux-64=2.28 # The oldest glibc that the binary runs on.
  - ccache=4
  - cmake=4.4
  - ninja=1.13
  - pkg-config=0.29

  - cli11=2.7
  - fmt=12.1
  - isa-l=2.32
  - jemalloc=5.3
  - libabseil=20260526
  - libboost-devel=1.91
  - libcurl=8
  - libgrpc=1.83
  - libhwy=1.4
  - libnghttp2=1.68
  - libprotobuf=7.35
  - openssl=3
  - prometheus-cpp=1.3
  - rocksdb=11.8
  - simdjson=4.6
  - spdlog=1.17
  - xxhash=0.8
  - zlib=1.3

  - gmock=1.17
  - gtest=1.17
