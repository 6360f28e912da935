# `docker compose up` serves on the CPU, `docker compose up gpu` on the first card, and
# `docker compose --profile cluster up` on two workers. See docs/deployment.md.
x-confined: &confined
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

x-settings: &settings
  # In .env these three describe the host, not the container.
  OPWIRE_HOST: 0.0.0.0
  OPWIRE_PORT: "8000"
  OPWIRE_API_KEYS_FILE: ${OPWIRE_API_KEYS_FILE:+/run/secrets/keys}
  OPWIRE_API_KEY: ${OPWIRE_API_KEY:-}
  # The port is published on the host's loopback only. Keys, if there are any, are still required.
  OPWIRE_ALLOW_ANONYMOUS: "true"

# The health check is the image's.
x-server: &server
  <<: *confined
  ports:
    - "127.0.0.1:${OPWIRE_PORT:-8000}:8000"
  env_file:
    - { path: .env, required: false }
  environment: *settings
  secrets: [keys]

x-behind-the-gateway: &behind
  <<: *confined
  build: { context: ., dockerfile: docker/Dockerfile, target: cpu }
  profiles: [cluster]
  networks: [cluster]
  healthcheck: { disable: true }

services:
  cpu:
    <<: *server
    build: { context: ., dockerfile: docker/Dockerfile, target: cpu }
    profiles: [""] # Only when no profile is named, since it would take the port.

  gpu:
    <<: *server
    build: { context: ., dockerfile: docker/Dockerfile, target: cuda }
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

  gateway:
    <<: *server
    build: { context: ., dockerfile: docker/Dockerfile, target: cpu }
    profiles: [cluster]
    networks: [default, cluster]
    environment:
      <<: *settings
      OPWIRE_CLUSTER: tcp://scheduler:8786
      OPWIRE_COPIES: ${OPWIRE_COPIES:-2}

  scheduler:
    <<: *behind
    command: [scheduler, --host, scheduler]

  worker:
    <<: *behind
    command: [worker, "tcp://scheduler:8786"]
    environment:
      OPWIRE_WORKER_MEMORY_BYTES: ${OPWIRE_WORKER_MEMORY_BYTES:-4GiB}
      DASK_TEMPORARY_DIRECTORY: /var/cache/opwire # /tmp is too small for what spills.
    deploy: { replicas: 2 }

networks:
  cluster:
    internal: true # Dask runs whatever it is sent, so only the gateway has a way out.

secrets:
  keys:
    # Mounted with the owner and mode that it has on the host, so user 10001 must be able to read it.
    file: ${OPWIRE_API_KEYS_FILE:-docker/no-keys}

volumes:
  kernels:
