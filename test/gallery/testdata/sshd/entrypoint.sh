#!/bin/sh
set -e
mkdir -p /run/sshd
ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
echo "app:${USER_PASSWORD:-app}" | chpasswd
exec "$@"
