#!/bin/sh
set -e
mkdir -p /var/lib/nginx /var/log/nginx
ln -sf /dev/stdout /var/log/nginx/access.log
ln -sf /dev/stderr /var/log/nginx/error.log
defined=$(env | sed -n 's/^\([A-Z_]*\)=.*/${\1}/p')
envsubst "$defined" >/etc/nginx/sites-enabled/default <<'TEMPLATE'
server {
  listen 80;
  if ($http_x_token != "${ORIGIN_TOKEN}") { return 403 "refused\n"; }
  return 200 "42\n";
}
TEMPLATE
exec "$@"
