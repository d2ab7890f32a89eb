#!/bin/sh
set -e
printenv | grep '^BACKUP_' >/etc/environment
mkdir -p /etc/cron.d /var/spool/cron/crontabs
cat >/etc/cron.d/backup <<'CRONTAB'
@reboot root { printenv BACKUP_PASSWORD >/work/used; echo logged; } >/proc/1/fd/1 2>/proc/1/fd/2
CRONTAB
exec "$@"
