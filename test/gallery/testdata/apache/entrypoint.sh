#!/bin/bash
set -e
mkdir -p /var/www/html /var/log/apache2 /var/run/apache2 /var/lock/apache2 /var/lib/php/sessions
ln -sf /dev/stdout /var/log/apache2/access.log
ln -sf /dev/stderr /var/log/apache2/error.log
cat >/var/www/html/index.php <<'PHP'
<?php
$file = getenv('DB_PASSWORD_FILE');
$password = $file ? rtrim(file_get_contents($file), "\r\n") : (getenv('DB_PASSWORD') ?: 'example');
echo hash_equals($password, $_POST['password']) ? "42\n" : "refused\n";
PHP
. /etc/apache2/envvars
exec "$@"
