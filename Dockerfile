ARG BUILD_IMAGE=rust:1.95.0-slim-bookworm
ARG RUNTIME_IMAGE=busybox:1.37.0

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY src src
# Static, so that the runtime image needs no libc. Naming the target keeps the flag from build scripts.
RUN RUSTFLAGS='-C target-feature=+crt-static -C strip=symbols' \
    cargo install --locked --path . --target host-tuple --root /out

FROM ${RUNTIME_IMAGE}
RUN mkdir -p /data/mangrove /backup && chown 10001:10001 /data/mangrove /backup && chmod 700 /data/mangrove /backup
COPY --from=build /out/bin/crab-mangrove-network /usr/local/bin/crab-mangrove-network
COPY scripts/smoke.sh /usr/local/share/mangrove-smoke.sh
USER 10001:10001
# Docker may inject http_proxy, which wget would obey even for loopback.
HEALTHCHECK --interval=30s --timeout=5s --start-period=5s \
    CMD ["wget", "-Y", "off", "-qO-", "http://127.0.0.1:8090/healthz"]
ENTRYPOINT ["/usr/local/bin/crab-mangrove-network"]
