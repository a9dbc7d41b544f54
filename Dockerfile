# Where the binary comes from: "source" compiles it here, "prebuilt" takes dist/upgrade-sweep.
ARG BINARY=source
ARG RUST_IMAGE=rust:1.95-bookworm

# Cross-compiles on the builder's own architecture, which is many times as fast as emulation.
FROM --platform=$BUILDPLATFORM $RUST_IMAGE AS source
ARG TARGETARCH
RUN if [ "$TARGETARCH" != "$(dpkg --print-architecture)" ]; then \
      apt-get update && apt-get install --yes --no-install-recommends "crossbuild-essential-$TARGETARCH"; \
    fi \
 && rustup target add x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu
WORKDIR /src
COPY . .
RUN scripts/static.sh /upgrade-sweep "$TARGETARCH"

FROM scratch AS prebuilt
COPY dist/upgrade-sweep /upgrade-sweep

# The default is repeated because buildah 1.28 ignores the ARG's when it picks the stages to build.
FROM ${BINARY:-source} AS binary

# It needs no certificates: the Pod's service account brings the cluster's CA.
FROM scratch
LABEL org.opencontainers.image.title="upgrade-sweep" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=binary /upgrade-sweep /upgrade-sweep
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/upgrade-sweep"]
