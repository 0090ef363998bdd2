# For a tag such as v0.2.0: makes and checks the packages, and attaches them to a draft release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  tarball-and-image:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is this release's
        run: grep -F "project(Roundel VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ROUNDEL_TOOLCHAIN=conda scripts/package tarball image
      - run: scripts/check-package tarball image
      - run: tar -czf "build/packages/roundel-${GITHUB_REF_NAME#v}-chart.tgz" -C deploy/helm roundel
      - uses: actions/upload-artifact@v4
        with:
          name: tarball-and-image
          path: build/packages/*

  deb:
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        include:
          - {debian: 12, docker: docker.io}
          - {debian: 13, docker: docker-cli}
    # The runner gives the container its own Docker engine's socket.
    container: debian:${{ matrix.debian }}
    steps:
      - name: Install git, so that the checkout can be cloned, and Docker's client
        run: |
          apt-get update -qq
          apt-get install -qq --no-install-recommends ca-certificates git ${{ matrix.docker }}
          git config --global --add safe.directory '*'
      - uses: actions/checkout@v4
      - run: scripts/package deb
      - run: scripts/check-package deb
      - name: Name the files by their Debian
        run: for file in build/packages/*.deb; do mv "$file" "${file%.deb}_debian${{ matrix.debian }}.deb"; done
      - uses: actions/upload-artifact@v4
        with:
          name: debian${{ matrix.debian }}
          path: build/packages/*

  release:
    needs: [tarball-and-image, deb]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *roundel* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --notes "See CHANGELOG.md." ./*
        env:
          GH_TOKEN: ${{ github.token }}
