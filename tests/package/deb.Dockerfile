# For scripts/check-package, which puts the packages and the programs beside this file.

ARG RELEASE

# The servers' package alone, so that nothing else makes up for a dependency that it lacks.
FROM debian:$RELEASE-slim AS server
COPY roundel_*.deb /packages/
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends /packages/*.deb
RUN roundel --help >/dev/null

FROM server AS developer
COPY libroundel-dev_*.deb /packages/
RUN DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
      /packages/libroundel-dev_*.deb cmake g++ make systemd
RUN systemd-analyze verify --recursive-errors=no roundel-node.service roundel-router.service
COPY cmake_project /project
RUN cmake -S /project -B /build && cmake --build /build

FROM server
# The programs use gRPC's shared library, which the servers do not.
RUN DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends libgrpc++1.51
COPY --from=developer /build/hello /usr/local/bin/hello-installed
COPY hello-cloned use-package /usr/local/bin/
CMD ["use-package"]
