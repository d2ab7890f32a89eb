#!/bin/bash
set -eo pipefail
if [ "$(id -u)" = 0 ]; then
  install -d -o mysql /var/lib/mysql /run/mysqld
  exec gosu mysql "$0" "$@"
fi
mariadb-install-db --skip-test-db --datadir=/var/lib/mysql --innodb-log-file-size=4M >/dev/null
if [ -n "$MARIADB_PASSWORD" ]; then
  mariadbd --bootstrap --innodb-log-file-size=4M <<SQL
FLUSH PRIVILEGES;
CREATE USER app@'%' IDENTIFIED BY '$MARIADB_PASSWORD';
SQL
fi
exec "$@" --innodb-log-file-size=4M
