# Three nodes and two routers on one host. The routers serve gRPC on 127.0.0.1:8001 and :8011. The
# first also serves DynamoDB's protocol on https://127.0.0.1:8000, and the console on :8002.
#
#   docker compose up --detach
#   docker compose exec router1 roundel status
#   eval "$(docker compose exec -T router1 roundel env)"  # the endpoint, key and CA, for the AWS CLI
#   docker compose run --rm bench --workload put          # any flags of `roundel bench`
#   docker compose --profile monitoring up --detach       # Grafana on 127.0.0.1:3000
#   docker compose down                                   # with --volumes, also deletes the data
#
# The first start makes a CA, certificates, an admin's access key and the key that encrypts the data.
# Keep a copy of that key: docker compose cp node1:/encryption/data.key .
# For scheduled backups, exports and imports, set the S3_ variables below, as in a file `.env` here.
name: roundel

x-roundel: &roundel
  image: roundel
  pull_policy: never # `certs` builds it.
  read_only: true
  cap_drop: [ALL]
  environment: &cluster
    ROUNDEL_SEEDS: node1:7001,node2:7001,node3:7001
    ROUNDEL_CERTS: /secrets

# A step that makes secrets, or passes on just those that a container needs. It has two places to
# mount a volume, /secrets and /data, since a new volume gets its owner from the image.
x-setup: &setup
  <<: *roundel
  network_mode: none
  entrypoint: [bash, -euc]

x-client: &client
  ROUNDEL_CA: /secrets/ca.pem
  ROUNDEL_KEY_FILE: /secrets/admin.key

# Not from AWS_ variables, since `roundel env` sets those to the cluster's own key.
x-s3: &s3
  ROUNDEL_JOBS: "true"
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY_ID:-}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_ACCESS_KEY:-}
  AWS_REGION: ${S3_REGION:-}
  AWS_ENDPOINT_URL_S3: ${S3_ENDPOINT_URL:-}

x-healthcheck: &healthcheck
  interval: 3s
  timeout: 3s
  retries: 5
  start_period: 30s

x-node: &node
  <<: *roundel
  restart: unless-stopped
  stop_grace_period: 30s
  entrypoint: [roundel, node, --data-dir=/data, "--listen=0.0.0.0:7001", "--metrics=0.0.0.0:9100"]
  environment:
    <<: *cluster
    # An empty ENCRYPTION_KEY leaves the data unencrypted.
    ROUNDEL_ENCRYPTION_KEY: ${ENCRYPTION_KEY-/encryption/data.key}
  depends_on:
    cluster-certs: {condition: service_completed_successfully}
    encryption-key: {condition: service_completed_successfully}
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
    - router
    - --grpc=0.0.0.0:8001
    - --http=0.0.0.0:8000
    - --console=0.0.0.0:8002
    - --metrics=0.0.0.0:9100
  environment:
    <<: [*cluster, *client, *s3]
    ROUNDEL_ENCRYPTION_KEY: ${BACKUP_KEY:-}
  volumes: ["secrets:/secrets:ro"]
  depends_on:
    key: {condition: service_completed_successfully}
  healthcheck:
    <<: *healthcheck
    test: [CMD, env, -u, ROUNDEL_KEY_FILE, roundel, ping]

services:
  certs:
    <<: *setup
    build:
      context: ../..
      dockerfile: deploy/compose/Dockerfile
      # BUILD_NETWORK=host suits an engine whose containers cannot reach Debian's mirrors.
      network: ${BUILD_NETWORK:-default}
    command:
      - |
        # Release 0.1.0 kept the CA's key with the rest.
        if [[ -e /secrets/ca.key ]]; then cp -p /secrets/{ca,cluster,router}.{pem,key} /data; fi
        roundel certs --dir=/data --host=router1 --host=router2
        cp -p /data/ca.pem /data/{cluster,router}.{pem,key} /secrets
        rm -f /secrets/ca.key
    volumes: ["ca:/data", "secrets:/secrets"]

  cluster-certs:
    <<: *setup
    command: ["cp -p /secrets/{ca.pem,cluster.pem,cluster.key} /data"]
    volumes: ["secrets:/secrets:ro", "cluster-certs:/data"]
    depends_on:
      certs: {condition: service_completed_successfully}

  encryption-key:
    <<: *setup
    command: ["[[ -e /data/data.key ]] || roundel encryption new-key /data/data.key"]
    volumes: ["encryption-key:/data"]
    depends_on:
      certs: {condition: service_completed_successfully}

  node1:
    <<: *node
    command: ["--advertise=node1:7001"]
    volumes: ["node1:/data", "cluster-certs:/secrets:ro", "encryption-key:/encryption:ro"]

  node2:
    <<: *node
    command: ["--advertise=node2:7001"]
    volumes: ["node2:/data", "cluster-certs:/secrets:ro", "encryption-key:/encryption:ro"]

  node3:
    <<: *node
    command: ["--advertise=node3:7001"]
    volumes: ["node3:/data", "cluster-certs:/secrets:ro", "encryption-key:/encryption:ro"]

  init:
    <<: *roundel
    restart: on-failure
    command: [init]
    volumes: ["cluster-certs:/secrets:ro"]
    depends_on:
      node1: {condition: service_healthy}
      node2: {condition: service_healthy}
      node3: {condition: service_healthy}

  key:
    <<: *roundel
    command: [key, create, --role=admin, --name=compose, --save=/secrets/admin.key, --timeout=60]
    volumes: ["secrets:/secrets"]
    depends_on:
      init: {condition: service_completed_successfully}

  router1:
    <<: *router
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:8001:8001", "127.0.0.1:8002:8002"]

  router2:
    <<: *router
    ports: ["127.0.0.1:8011:8001"]

  bench-key:
    <<: *setup
    profiles: [bench]
    command: ["cp -p /secrets/{ca.pem,admin.key} /data"]
    volumes: ["secrets:/secrets:ro", "bench-key:/data"]
    depends_on:
      key: {condition: service_completed_successfully}

  bench:
    <<: *roundel
    profiles: [bench]
    environment: *client
    entrypoint: [roundel, bench, "--endpoint=router1:8001,router2:8001"]
    volumes: ["bench-key:/secrets:ro"]
    depends_on:
      bench-key: {condition: service_completed_successfully}
      router1: {condition: service_healthy}
      router2: {condition: service_healthy}

  prometheus:
    extends: {file: ../monitoring/services.yaml, service: prometheus}
    profiles: [monitoring]

  grafana:
    extends: {file: ../monitoring/services.yaml, service: grafana}
    profiles: [monitoring]

volumes:
  ca: # With the CA's key, which no running container has.
  secrets: # The routers'.
  cluster-certs:
  encryption-key:
  bench-key:
  prometheus:
  node1:
  node2:
  node3:
