# From the repository's root:
#   docker build -f cluster/Dockerfile -t faultsearch:cpu .
#   docker build -f cluster/Dockerfile -t faultsearch:cuda --build-arg DEVICE=cuda .
ARG DEVICE=cpu

FROM python:3.11-slim-bookworm AS base
# KubeRay's probes call wget, and Ray's cloud launcher copies files with rsync. LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 ray
ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1 RAY_USAGE_STATS_ENABLED=0
COPY constraints.txt /tmp/constraints.txt

FROM base AS cpu
RUN pip install --constraint /tmp/constraints.txt --no-deps \
    --index-url https://download.pytorch.org/whl/cpu torch

# Torch's usual Linux build brings its own CUDA libraries. The driver is the node's.
FROM base AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN pip install --constraint /tmp/constraints.txt torch

FROM ${DEVICE}
RUN --mount=type=bind,target=/source,rw pip install --constraint /tmp/constraints.txt /source
USER 1000
WORKDIR /home/ray
CMD ["faultsearch", "--help"]
