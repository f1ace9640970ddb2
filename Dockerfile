# Any Debian or Ubuntu image that has libpsm2 will do as the base. See docs/deploy.md.
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/install-packages scripts/packages/build.txt scripts/packages/package.txt ./
RUN ./install-packages build.txt package.txt
COPY . .
RUN cmake -B /build && cmake --build /build -j"$(nproc)" && cd /build && cpack -G DEB

FROM ${BASE}
COPY --from=build /build/psmgate_*.deb /tmp/
# The user is made first, to fix its number: an adapter's job key comes from the uid.
RUN useradd --uid 7470 --user-group --home-dir /var/lib/psmgate --shell /usr/sbin/nologin psmgate \
    && install -d -o psmgate -g psmgate /etc/psmgate /var/lib/psmgate /data \
    && apt-get update \
    && apt-get install -y --no-install-recommends /tmp/psmgate_*.deb \
    && rm -rf /tmp/psmgate_*.deb /var/lib/apt/lists/* /var/cache/apt/*

USER 7470:7470
# The client commands, and so the health check, reach the gateway on its socket, with no token.
ENV XDG_STATE_HOME=/var/lib \
    PSMGATE_UNIX_SOCKET=/var/lib/psmgate/api.sock \
    PSMGATE_URL=unix:/var/lib/psmgate/api.sock
VOLUME /var/lib/psmgate
EXPOSE 7470
HEALTHCHECK --interval=15s --timeout=6s --start-period=10s CMD ["psmgate", "ping"]
ENTRYPOINT ["psmgate"]
CMD ["serve"]
