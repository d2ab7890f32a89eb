#!/bin/sh
set -e
cat >/work/supervisord.conf <<'INI'
[supervisord]
nodaemon=true
user=root
logfile=/dev/null
logfile_maxbytes=0

[program:worker]
command=sh -c 'printenv QUEUE_PASSWORD >/work/used; echo logged; exec sleep 600'
user=app
startsecs=0
stdout_logfile=/dev/stdout
stdout_logfile_maxbytes=0
INI
exec "$@"
