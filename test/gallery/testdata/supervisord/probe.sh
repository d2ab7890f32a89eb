[ "$(cat /work/used)" = "$QUEUE_PASSWORD" ] || exit
echo 42
