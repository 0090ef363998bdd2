# The release's image, which `scripts/package image` makes. The context is the folder with the tarball.
# Beside that it has only glibc, the public authorities, and BusyBox for health checks and hooks.

FROM debian:trixie-slim AS parts
WORKDIR /packages
# Scanners look in status.d for the packages of an image that has no dpkg.
RUN apt-get update -qq \
 && apt-get download -qq libc6 busybox ca-certificates \
 && mkdir -p /image/var/lib/dpkg/status.d \
 && for file in *.deb; do \
      dpkg-deb --extract "$file" /image \
      && dpkg-deb --field "$file" >"/image/var/lib/dpkg/status.d/${file%%_*}" || exit; \
    done
WORKDIR /image
RUN ln -s usr/bin usr/lib usr/lib64 . \
 && chroot . /usr/bin/busybox --install -s /usr/bin \
 && cat usr/share/ca-certificates/mozilla/*.crt >etc/ssl/certs/ca-certificates.crt \
 && rm -r usr/share/ca-certificates usr/lib/*/gconv \
 && echo 'roundel:x:10001:10001::/data:/bin/sh' >etc/passwd \
 && echo 'roundel:x:10001:' >etc/group \
 && mkdir -m 1777 tmp \
 && mkdir -p opt/roundel usr/local/bin \
 && ln -s /opt/roundel/bin/roundel usr/local/bin
COPY roundel-*-linux-*.tar.gz /packages/
RUN tar --extract --file /packages/roundel-*.tar.gz --strip-components 1 --directory opt/roundel

FROM scratch
COPY --from=parts /image /
RUN mkdir /data /secrets && chown roundel:roundel /data /secrets
USER 10001:10001
WORKDIR /data
EXPOSE 8000 8001 8002
ENTRYPOINT ["roundel"]
# Not as variables, which would open the ports of `router` too.
CMD ["dev", "--in-memory", "--insecure", "--http=0.0.0.0:8000", "--grpc=0.0.0.0:8001", "--console=0.0.0.0:8002"]
