# The collector and the service on one SQLite volume: docker compose up --build --wait
# The ports are open to this machine alone. Set SPANGATE_TOKEN before you publish them any further.
name: spangate

x-spangate: &spangate
  build:
    context: .
    dockerfile: deploy/Dockerfile
  environment:
    SPANGATE_TOKEN: ${SPANGATE_TOKEN:-}
  volumes:
    - data:/data
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped
  # The server takes up to 20 s to drain.
  stop_grace_period: 30s

services:
  collector:
    <<: *spangate
    command: [serve, --role, collector, --allow-unauthenticated]
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318

  service:
    <<: *spangate
    command: [serve, --role, service, --allow-unauthenticated]
    ports:
      - 127.0.0.1:8000:4318

volumes:
  data:
