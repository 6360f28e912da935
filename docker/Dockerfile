# Two images. `--target cpu` is the default, and `--target cuda` adds CuPy and the CUDA libraries.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build-cpu
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY client client
COPY kernels kernels
COPY service service
RUN python3 -m venv /opt/opwire \
    && /opt/opwire/bin/pip install --constraint constraints.txt ".[cluster,grpc]"

FROM build-cpu AS build-cuda
RUN /opt/opwire/bin/pip install --constraint constraints.txt ".[cuda13]"

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --create-home --home-dir /var/cache/opwire opwire \
    && install -d -o opwire -g opwire -m 700 /var/lib/opwire /var/lib/opwire-cluster
COPY --chmod=644 docker/healthcheck.py /opt/
# Beyond loopback the server will not start without a key, OPWIRE_MAKE_API_KEY or
# OPWIRE_ALLOW_ANONYMOUS.
ENV PATH=/opt/opwire/bin:$PATH \
    OPWIRE_HOST=0.0.0.0 \
    OPWIRE_PORT=8000 \
    OPWIRE_STATE_DIR=/var/lib/opwire \
    NUMBA_CACHE_DIR=/var/cache/opwire/numba \
    CUPY_CACHE_DIR=/var/cache/opwire/cupy
# The state folder and the compiled kernels. As volumes, they stay writable under a read-only root.
VOLUME ["/var/lib/opwire", "/var/cache/opwire"]
USER 10001
WORKDIR /var/cache/opwire
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=3m CMD ["python3", "/opt/healthcheck.py"]
ENTRYPOINT ["opwire"]
CMD ["serve"]

# The libraries come as wheels, and NVIDIA's container toolkit brings the driver.
FROM runtime AS cuda
COPY --from=build-cuda /opt/opwire /opt/opwire
ENV OPWIRE_DEVICE=cuda NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime AS cpu
COPY --from=build-cpu /opt/opwire /opt/opwire
ENV OPWIRE_DEVICE=cpu
