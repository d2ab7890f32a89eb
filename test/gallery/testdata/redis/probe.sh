[ "$(REDISCLI_AUTH=$REDIS_PASSWORD redis-cli ping)" = PONG ] || exit
echo 42
redis-cli ping | grep -q NOAUTH && echo refused
