# From the repository's root: docker build -f docker/Dockerfile -t headpose .

FROM python:3.12-slim-bookworm AS base
RUN apt-get update \
    && apt-get install -y --no-install-recommends libusb-1.0-0 libudev1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --groups video,plugdev headpose
ENV NUMBA_CACHE_DIR=/opt/headpose/kernels

FROM base AS build
COPY . /source
RUN sh /source/docker/install.sh /source /opt/headpose

FROM base
COPY --from=build /opt/headpose/venv /opt/headpose/venv
# Writable, so that a different processor can compile its own.
COPY --from=build --chown=headpose /opt/headpose/kernels /opt/headpose/kernels
ENV PATH=/opt/headpose/venv/bin:$PATH
# A published port cannot reach the container's loopback. This address makes a token necessary.
ENV HEADPOSE_HOST=0.0.0.0
USER headpose
WORKDIR /home/headpose
EXPOSE 8000
HEALTHCHECK --start-period=20s CMD ["python", "-m", "headpose_server.remote"]
ENTRYPOINT ["headpose"]
CMD ["serve"]
