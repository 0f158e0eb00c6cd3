# The reference application, for a developer's machine. See docs/reference-application.md.
name: counterfoil

x-application: &application
  build: .
  init: true

services:
  temporal:
    # Temporal's dev server, which also serves the UI.
    image: temporalio/temporal:1.9.1
    command: server start-dev --ip 0.0.0.0 --db-filename /home/temporal/temporal.db
    ports:
      - "127.0.0.1:7233:7233"
      - "127.0.0.1:8233:8233"
    volumes:
      # The image's user can write only to its home.
      - temporal:/home/temporal
    healthcheck:
      test: [CMD, temporal, operator, cluster, health, --address, "127.0.0.1:7233"]
      interval: 2s
      retries: 60

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: counterfoil
      POSTGRES_PASSWORD: counterfoil
    ports:
      - "127.0.0.1:${POSTGRES_PORT:-5432}:5432"
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the image's temporary set-up server does not offer.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, counterfoil]
      interval: 2s
      retries: 60

  sandbox:
    <<: *application
    command: python -m sandbox --host 0.0.0.0 --ledger /home/orders/ledger.db
    ports:
      - "127.0.0.1:8400:8400"
      - "127.0.0.1:8425:8425"
    volumes:
      - sandbox:/home/orders
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8400))"]
      interval: 2s
      retries: 60

  worker:
    <<: *application
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      COUNTERFOIL_STORE: postgresql://counterfoil:counterfoil@postgres/counterfoil
      GATEWAY_URL: http://sandbox:8400
      SEARCH_URL: http://sandbox:8400
      CARRIER_URL: http://sandbox:8400
      WAREHOUSE_URL: http://sandbox:8400
      SMTP_HOST: sandbox
      SMTP_PORT: "8425"
      SMTP_TLS: none
      # Set it to false with the `telemetry` profile. See docs/telemetry.md.
      OTEL_SDK_DISABLED: ${OTEL_SDK_DISABLED:-true}
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4318/v1/traces
      OTEL_METRICS_EXPORTER: prometheus
      OTEL_EXPORTER_PROMETHEUS_HOST: 0.0.0.0
    depends_on:
      temporal: { condition: service_healthy }
      postgres: { condition: service_healthy }
      sandbox: { condition: service_healthy }
    restart: unless-stopped
    # Longer than a command's timeout of 60 s, so that calls in flight end and are recorded.
    stop_grace_period: 90s

  pulsar:
    profiles: [pulsar]
    image: apachepulsar/pulsar:4.0.9
    command: bin/pulsar standalone --advertised-address 127.0.0.1 --no-functions-worker
    ports:
      - "127.0.0.1:6650:6650"
      - "127.0.0.1:8080:8080"
    healthcheck:
      test: [CMD, bin/pulsar-admin, brokers, healthcheck]
      interval: 10s
      retries: 30

  jaeger:
    profiles: [telemetry]
    image: jaegertracing/jaeger:2.11.0
    ports:
      - "127.0.0.1:16686:16686"
      - "127.0.0.1:4318:4318"

  prometheus:
    profiles: [telemetry]
    image: prom/prometheus:v3.5.0
    ports:
      - "127.0.0.1:9090:9090"
    volumes:
      - ./monitoring:/etc/prometheus:ro

volumes:
  temporal:
  postgres:
  sandbox:
