[ "$(sudo cat /etc/deploy-token)" = "$DEPLOY_TOKEN" ] || exit
echo 42
cat /etc/deploy-token 2>/dev/null || echo refused
