# A cluster on one host. Put a proxy that speaks TLS in front of ports 5454 and 5455.
name: threadlog

x-threadlog: &threadlog
  build: ..
  restart: unless-stopped
  init: true
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }
  volumes: ["files:/data"]
  env_file: [{ path: threadlog.env, required: false }]
  environment:
    THREADLOG_DATABASE_URL: postgresql://threadlog:${POSTGRES_PASSWORD:?}@postgres/threadlog
    THREADLOG_REDIS_URL: redis://redis
    THREADLOG_BLOB_URL: file:///data/files
    THREADLOG_SECRET_KEY: ${THREADLOG_SECRET_KEY:?}
    THREADLOG_API_PUBLIC_URL: ${THREADLOG_API_PUBLIC_URL:?}

services:
  api-1: &api
    <<: *threadlog
    command: [serve, --api-only, --bind, "0.0.0.0:5454", --allow-remote]
    ports: ["127.0.0.1:5454:5454"]
  api-2:
    <<: *api
    ports: ["127.0.0.1:5455:5454"]
  worker:
    <<: *threadlog
    command: [worker]
    deploy: { replicas: 2 }
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: threadlog
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, localhost, --username, threadlog]
      interval: 2s
      retries: 30
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]

volumes:
  files:
  postgres:
