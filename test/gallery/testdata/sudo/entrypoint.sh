#!/bin/sh
set -e
echo "${DEPLOY_TOKEN:-}" | sudo tee /etc/deploy-token >/dev/null
sudo chmod 600 /etc/deploy-token
echo logged
exec "$@"
