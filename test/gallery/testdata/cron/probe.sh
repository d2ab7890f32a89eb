[ "$(cat /work/used)" = "$BACKUP_PASSWORD" ] || exit
echo 42
