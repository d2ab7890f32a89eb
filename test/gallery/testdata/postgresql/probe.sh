ask() { PGPASSWORD=$1 /usr/lib/postgresql/*/bin/psql -h 127.0.0.1 -U postgres -Atc 'select 6 * 7' 2>/dev/null; }
ask "$POSTGRES_PASSWORD" || exit
ask wrong || echo refused
