# Three nodes and two routers on one host. The routers serve gRPC on 127.0.0.1:8001 and :8011, and
# the first serves DynamoDB's protocol on 127.0.0.1:8000.
#
#   docker compose up --detach
#   docker compose exec router1 roundel status
#   docker compose run --rm bench --workload put    # any flags of `roundel bench`
#   docker compose down                             # with --volumes, also deletes the data
#
# There is no authentication, so every process needs --insecure to listen on the compose network.
name: roundel

x-roundel: &roundel
  image: roundel
  pull_policy: never # node1 builds it.
  read_only: true
  cap_drop: [ALL]
  environment:
    ROUNDEL_SEEDS: node1:7001,node2:7001,node3:7001

x-healthcheck: &healthcheck
  interval: 3s
  timeout: 3s
  retries: 5
  start_period: 30s

x-node: &node
  <<: *roundel
  restart: unless-stopped
  stop_grace_period: 30s
  entrypoint:
    [roundel, node, --data-dir=/data, "--listen=0.0.0.0:7001", "--metrics=0.0.0.0:9100", --insecure]
  healthcheck:
    <<: *healthcheck
    # A node answers on its metrics port before it belongs to a cluster, which `init` relies on.
    test:
      - CMD
      - bash
      - -c
      - >-
        exec 3<>/dev/tcp/127.0.0.1/9100 &&
        printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3 &&
        grep -c '^HTTP/1.1 200' <&3

x-router: &router
  <<: *roundel
  restart: unless-stopped
  stop_grace_period: 30s
  command:
    [router, "--grpc=0.0.0.0:8001", "--http=0.0.0.0:8000", "--metrics=0.0.0.0:9100", --insecure]
  depends_on:
    init: {condition: service_completed_successfully}
  healthcheck:
    <<: *healthcheck
    test: [CMD, roundel, table, list]

services:
  node1:
    <<: *node
    build:
      context: ../..
      dockerfile: deploy/compose/Dockerfile
      # BUILD_NETWORK=host suits an engine whose containers cannot reach Debian's mirrors.
      network: ${BUILD_NETWORK:-default}
    command: ["--advertise=node1:7001"]
    volumes: ["node1:/data"]

  node2:
    <<: *node
    command: ["--advertise=node2:7001"]
    volumes: ["node2:/data"]

  node3:
    <<: *node
    command: ["--advertise=node3:7001"]
    volumes: ["node3:/data"]

  init:
    <<: *roundel
    restart: on-failure
    command: [init]
    depends_on:
      node1: {condition: service_healthy}
      node2: {condition: service_healthy}
      node3: {condition: service_healthy}

  router1:
    <<: *router
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:8001:8001"]

  router2:
    <<: *router
    ports: ["127.0.0.1:8011:8001"]

  bench:
    <<: *roundel
    profiles: [bench]
    entrypoint: [roundel, bench, "--endpoint=router1:8001,router2:8001"]
    depends_on:
      router1: {condition: service_healthy}
      router2: {condition: service_healthy}

volumes:
  node1:
  node2:
  node3:
