# The service with PostgreSQL and a TLS proxy. docs/deploying.md has the steps.
# Set BABBLELAB_DOMAIN and POSTGRES_PASSWORD in a .env file in this directory. Neither has a default.

name: babblelab

services:
  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    environment:
      BABBLELAB_DOMAIN: ${BABBLELAB_DOMAIN:?set it in .env}
      BABBLELAB_UPSTREAM: service:8000
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    networks: [outside, front]
    depends_on: [service]

  service:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    init: true
    stop_grace_period: 30s
    environment:
      BABBLELAB_DATABASE_URL: postgresql://babblelab@database/babblelab
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      FORWARDED_ALLOW_IPS: "*" # no port is published, so every request comes through the proxy
    volumes:
      - data:/data
      - backups:/backups
    networks: [front, back]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on:
      database:
        condition: service_healthy

  database:
    image: postgres:15
    restart: unless-stopped
    command: ["postgres", "-c", "log_error_verbosity=terse"] # error details can contain row values
    environment:
      POSTGRES_USER: babblelab
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    networks: [back]
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "babblelab"]
      interval: 5s
      retries: 20

networks:
  outside:
  front:
    internal: true
  back:
    internal: true

volumes:
  certificates:
  data:
  backups:
  database:
