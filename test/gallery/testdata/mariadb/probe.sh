ask() { mariadb -h 127.0.0.1 -u app -p"$1" -Nse 'select 6 * 7' 2>/dev/null; }
ask "$MARIADB_PASSWORD" || exit
ask wrong || echo refused
