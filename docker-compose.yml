# `docker compose up` serves on the CPU, and `docker compose up gpu` on the first card.
x-service: &service
  ports:
    - "127.0.0.1:${OPWIRE_PORT:-8000}:8000"
  environment:
    OPWIRE_API_KEY: ${OPWIRE_API_KEY:-}
    # The port is published on the host's loopback only. A key, if one is set, is still required.
    OPWIRE_ALLOW_ANONYMOUS: "true"
  volumes:
    - kernels:/var/cache/opwire
  init: true

services:
  cpu:
    <<: *service
    build: { context: ., dockerfile: docker/Dockerfile, target: cpu }

  gpu:
    <<: *service
    build: { context: ., dockerfile: docker/Dockerfile, target: cuda }
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

volumes:
  kernels:
