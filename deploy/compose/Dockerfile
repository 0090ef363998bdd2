# The context is the root of the repository.

FROM debian:trixie-slim AS toolchain
COPY scripts/install scripts/toolchain.sh /src/scripts/
RUN /src/scripts/install build

FROM debian:trixie-slim AS runtime
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
      ca-certificates libcurl4t64 \
      libcares2 libfmt10 libhwy1t64 libisal2 libjemalloc2 libnghttp2-14 libprometheus-cpp-core1.0 \
      libre2-11 libsimdjson25 libsnappy1v5 libspdlog1.15 libssl3t64 libxxhash0 \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
 && useradd --uid 10001 --home-dir /data --shell /usr/sbin/nologin roundel \
 && install -d -o roundel -g roundel /data /secrets

FROM toolchain AS build
COPY . /src
RUN cmake -S /src -B /build -G Ninja -DROUNDEL_TESTS=OFF \
 && ninja -C /build -j "$(nproc)" roundel

FROM runtime
COPY --from=build /build/roundel /usr/local/bin/roundel
COPY --from=build /build/licenses /usr/share/doc/roundel/licenses
USER 10001:10001
WORKDIR /data
# A library missing from the list above fails the build, and not the first start.
RUN roundel --help >/dev/null
ENTRYPOINT ["roundel"]
