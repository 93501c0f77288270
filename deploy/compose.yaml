# Two replicas behind nginx, on http://127.0.0.1:8080:
#   docker compose -f deploy/compose.yaml up --build
name: curvesmith

x-replica: &replica
  build: ..
  environment:
    - CURVESMITH_API_KEYS  # passed on if it is set
  cpus: 2
  mem_limit: 4g
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 110s  # longer than a request can wait and work

services:
  replica1: *replica
  replica2: *replica
  nginx:
    image: nginx:stable-alpine
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    ports: ["127.0.0.1:8080:8080"]
    restart: unless-stopped
    depends_on:
      replica1: {condition: service_healthy}
      replica2: {condition: service_healthy}
