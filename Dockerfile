# NVML needs glibc, so the base cannot be scratch or Alpine. Its glibc must be
# at least as new as the builder's.
ARG BUILD_IMAGE=docker.io/library/golang:1.26-trixie
ARG BASE_IMAGE=gcr.io/distroless/base-nossl-debian13:nonroot

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG REVISION=unknown
ARG BRANCH=unknown
RUN make build notices REVISION="${REVISION}" BRANCH="${BRANCH}" \
 && chmod a+r LICENSE NOTICE \
 && mkdir /state

FROM ${BASE_IMAGE}
ARG VERSION=unknown
ARG REVISION=unknown
LABEL org.opencontainers.image.title="gpupulse_exporter" \
      org.opencontainers.image.description="Prometheus exporter for throttling of NVIDIA GPUs" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}"

COPY --from=build /src/gpupulse_exporter /usr/bin/
COPY --from=build /src/LICENSE /src/NOTICE /src/dist/THIRD_PARTY_NOTICES /
# A new volume that is mounted here gets this owner.
COPY --from=build --chown=65532:65532 /state /var/lib/gpupulse_exporter

# The NVIDIA Container Toolkit then mounts every GPU and libnvidia-ml.so.1, and no CUDA.
ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=utility
# Kubernetes needs a number to verify that the user is not root.
USER 65532:65532
EXPOSE 10101
ENTRYPOINT ["/usr/bin/gpupulse_exporter"]
