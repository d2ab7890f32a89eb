#!/bin/bash
set -Eeuo pipefail
export PATH="$(echo /usr/lib/postgresql/*/bin):$PATH" PGDATA=/var/lib/postgresql/data
if [ "$(id -u)" = 0 ]; then
  install -d -o postgres -m 700 "$PGDATA"
  install -d -o postgres /var/run/postgresql
  exec gosu postgres "$0" "$@"
fi
method=scram-sha-256
[ -n "${POSTGRES_PASSWORD:-}" ] || method=trust
initdb --no-sync --auth-host="$method" --pwfile=<(echo "${POSTGRES_PASSWORD:-unused}") >/dev/null
exec "$@"
