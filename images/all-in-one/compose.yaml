# From the top of the checkout:
#
#   docker build -t entry .
#   cd images/all-in-one
#   openssl rand -hex 32 >session_key
#   PLATFORM_TOKEN=$(openssl rand -hex 32) docker compose up --build --wait
#   curl http://127.0.0.1:8080/api/hello
services:
  app:
    build: .
    ports: ["127.0.0.1:8080:8080"]
    read_only: true
    environment: [PLATFORM_TOKEN]
    secrets: [session_key]

secrets:
  session_key:
    file: ${SESSION_KEY_PATH:-./session_key}
