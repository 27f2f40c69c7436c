# An image with gpuenv and a framework's GPU libraries. The build needs no GPU. From the checkout:
#
#   docker build -f packaging/Dockerfile --build-arg REQUIREMENT=tensorflow==2.4 -t tf-libraries .
#
# BASE is any Debian from 12 on, or Ubuntu from 22.04 on.
ARG BASE=debian:12-slim

FROM ${BASE} AS package
COPY . /source
RUN /source/packaging/build deb /packages

FROM ${BASE}
COPY --from=package /packages /tmp/packages
RUN export DEBIAN_FRONTEND=noninteractive \
 && { dpkg -i /tmp/packages/*.deb || { apt-get update && apt-get install -fy --no-install-recommends; }; } \
 && gpuenv --version \
 && rm -rf /tmp/packages /var/lib/apt/lists/*

# Words for gpuenv apply, such as "jax --driver 535.54.03 --gpu A100".
ARG REQUIREMENT=tensorflow==2.4
ARG GPUENV_MIRROR
# The cache goes in the same step that fills it, so no layer keeps it.
RUN set -f \
 && GPUENV_CACHE_DIR=/tmp/gpuenv-cache gpuenv apply $REQUIREMENT --prefix /opt/gpuenv \
 && rm -rf /tmp/gpuenv-cache

ENV GPUENV_PREFIX=/opt/gpuenv NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENTRYPOINT ["gpuenv", "run", "--"]
CMD ["bash"]
