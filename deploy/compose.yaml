# One machine, with PostgreSQL. docs/user/deployment.md has the steps.
name: evalkit

services:
  evalkit:
    build: ..
    restart: unless-stopped
    stop_grace_period: 60s
    depends_on:
      postgresql: {condition: service_healthy}
    environment:
      EVALKIT_DATABASE_URL: postgresql://evalkit@postgresql/evalkit
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
      EVALKIT_SECRET_KEY: ${EVALKIT_SECRET_KEY:?set it in deploy/.env}
      EVALKIT_ADMIN_PASSWORD: ${EVALKIT_ADMIN_PASSWORD:?set it in deploy/.env}
      EVALKIT_PUBLIC_URL: ${EVALKIT_PUBLIC_URL:-}
    # On loopback, for a proxy that ends TLS. BIND=0.0.0.0 opens them to other machines.
    ports:
      - ${BIND:-127.0.0.1}:4318:4318
      - ${BIND:-127.0.0.1}:4317:4317
    volumes:
      - data:/var/lib/evalkit

  postgresql:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    command: [postgres, -c, max_connections=200, -c, max_wal_size=4GB]
    environment:
      POSTGRES_USER: evalkit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    healthcheck:
      # Over TCP, since the first start runs a passing server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, evalkit]
      interval: 2s
      retries: 30
    volumes:
      - postgresql:/var/lib/postgresql/data

volumes:
  data:
  postgresql:
