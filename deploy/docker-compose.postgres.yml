# The collector and the service on PostgreSQL. Set POSTGRES_PASSWORD and SPANGATE_TOKEN, then:
#   docker compose -f deploy/docker-compose.postgres.yml up --build --wait
name: spangate-postgres

x-spangate: &spangate
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    SPANGATE_DB: postgresql://spangate@postgres:5432/spangate
    # Apart from the URL, where some of its characters would need escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set a password for the database}
    SPANGATE_TOKEN: ${SPANGATE_TOKEN:?set the token that exporters and clients must send}
  depends_on:
    postgres:
      condition: service_healthy
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped
  # The server takes up to 20 s to drain.
  stop_grace_period: 30s

services:
  collector:
    <<: *spangate
    command: [serve, --role, collector]
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318

  service:
    <<: *spangate
    command: [serve, --role, service]
    ports:
      - 127.0.0.1:8000:4318

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: spangate
      POSTGRES_DB: spangate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set a password for the database}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it makes the database, the image runs a passing server on the Unix socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, spangate]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
