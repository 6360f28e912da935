# `docker compose up` serves on the CPU, and `docker compose up gpu` on the first card.
# The health check is the image's. See docs/deployment.md.
x-service: &service
  ports:
    - "127.0.0.1:${OPWIRE_PORT:-8000}:8000"
  env_file:
    - { path: .env, required: false }
  environment:
    # In .env these three describe the host, not the container.
    OPWIRE_HOST: 0.0.0.0
    OPWIRE_PORT: "8000"
    OPWIRE_API_KEYS_FILE: ${OPWIRE_API_KEYS_FILE:+/run/secrets/keys}
    OPWIRE_API_KEY: ${OPWIRE_API_KEY:-}
    # The port is published on the host's loopback only. Keys, if there are any, are still required.
    OPWIRE_ALLOW_ANONYMOUS: "true"
  secrets: [keys]
  volumes:
    - kernels:/var/cache/opwire
  tmpfs:
    - /tmp:size=64m
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped
  stop_grace_period: 40s # Longer than OPWIRE_SHUTDOWN_SECONDS.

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

secrets:
  keys:
    # Mounted with the owner and mode that it has on the host, so user 10001 must be able to read it.
    file: ${OPWIRE_API_KEYS_FILE:-docker/no-keys}

volumes:
  kernels:
