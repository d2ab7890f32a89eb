#!/bin/sh
set -e
install -d -o redis /data
cd /data
exec gosu redis "$@" --requirepass "$REDIS_PASSWORD"
