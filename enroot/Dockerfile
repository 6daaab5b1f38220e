# The same image as enroot/build makes, for `enroot import` and Kubernetes. From the checkout:
#
#   docker build -f enroot/Dockerfile --target cuda [--build-arg CUDA=13] -t convoy .
#   docker build -f enroot/Dockerfile --target cpu -t convoy-cpu .

FROM debian:12-slim AS cpu
RUN --mount=type=bind,target=/source,rw /source/enroot/install cpu
ENV container=convoy PMIX_MCA_gds=hash

FROM mambaorg/micromamba:2 AS toolkit
ARG CUDA=12
USER root
COPY scripts/conda scripts/install-cuda /scripts/
RUN /scripts/install-cuda "$CUDA" /toolkit

FROM debian:12-slim AS cuda
RUN --mount=type=bind,target=/source,rw --mount=type=bind,from=toolkit,source=/toolkit,target=/toolkit \
    /source/enroot/install cuda /toolkit
ENV container=convoy PMIX_MCA_gds=hash NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
