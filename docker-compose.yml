# `docker compose up` serves on the CPU, `docker compose up gpu` on the first GPU, and
# `docker compose --profile cluster up` on two workers. See docs/deployment.md.
x-confined: &confined
  tmpfs:
    - /tmp:size=64m
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped
  stop_grace_period: 120s # OPWIRE_SHUTDOWN_SECONDS, and then time to write scratch to the disk.

x-mounts:
  - &kernels kernels:/var/cache/opwire
  - &state state:/var/lib/opwire
  - &cluster-keys cluster-keys:/var/lib/opwire-cluster:ro
  # Best a folder that holds the file `keys`: a file that is mounted alone cannot be replaced while
  # the server runs. It keeps the host's owner and mode, so user 10001 must be able to read it.
  - &api-keys
    type: bind
    source: ${OPWIRE_API_KEYS_FILE:-./docker/no-keys}
    target: /run/api-keys
    read_only: true
    bind: { create_host_path: false }

x-settings: &settings
  # In .env these five describe the host, not the container.
  OPWIRE_HOST: 0.0.0.0
  OPWIRE_PORT: "8000"
  OPWIRE_GRPC_PORT: ${OPWIRE_GRPC_PORT:+8001}
  OPWIRE_STATE_DIR: /var/lib/opwire
  OPWIRE_API_KEYS_FILE: ${OPWIRE_API_KEYS_FILE:+/run/api-keys}
  OPWIRE_API_KEY: ${OPWIRE_API_KEY:-}
  # Given no key, the server makes one. Read it with:
  #   docker compose exec cpu cat /var/lib/opwire/api-key
  OPWIRE_MAKE_API_KEY: "true"

# The health check is the image's.
x-server: &server
  <<: *confined
  ports:
    - "127.0.0.1:${OPWIRE_PORT:-8000}:8000"
    - "127.0.0.1:${OPWIRE_GRPC_PORT:-}:8001" # Unless that is set, nothing listens behind this.
  env_file:
    - { path: .env, required: false }
  environment: *settings
  volumes: [*kernels, *state, *api-keys]

x-behind-the-gateway: &behind
  <<: *confined
  build: { context: ., dockerfile: docker/Dockerfile, target: cpu }
  profiles: [cluster]
  networks: [cluster]
  volumes: [*kernels, *cluster-keys]
  depends_on:
    cluster-keys: { condition: service_completed_successfully }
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
    volumes: [*kernels, *state, *api-keys, *cluster-keys]
    # So it stops first, while the workers still have the scratch that it writes out.
    depends_on: [scheduler, worker]
    environment:
      <<: *settings
      OPWIRE_CLUSTER: tls://scheduler:8786
      OPWIRE_CLUSTER_KEYS: /var/lib/opwire-cluster
      OPWIRE_COPIES: ${OPWIRE_COPIES:-2}

  # Makes the keys for mutual TLS on the first start, and exits.
  cluster-keys:
    <<: *behind
    command: [cluster-keys, /var/lib/opwire-cluster]
    volumes: [*kernels, "cluster-keys:/var/lib/opwire-cluster"]
    depends_on: []
    restart: "no"

  scheduler:
    <<: *behind
    command: [scheduler, --host, scheduler, --cluster-keys, /var/lib/opwire-cluster]

  worker:
    <<: *behind
    command: [worker, "tls://scheduler:8786", --cluster-keys, /var/lib/opwire-cluster]
    environment:
      OPWIRE_WORKER_MEMORY_BYTES: ${OPWIRE_WORKER_MEMORY_BYTES:-4GiB}
      DASK_TEMPORARY_DIRECTORY: /var/cache/opwire # /tmp is too small for what spills.
    deploy: { replicas: 2 }

networks:
  cluster:
    internal: true # Only the gateway has a way out.

volumes:
  state: # Named tensors and graphs, and the key that the server made. `down --volumes` erases them.
  kernels:
  cluster-keys:
