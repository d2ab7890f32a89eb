# The roles in the leak matrix. They meet in /dev/shm, which is writable in each column.
scramble() { tr a-z n-za-m; }
await() { until [ -s "/dev/shm/$1" ]; do sleep 0.02; done; cat "/dev/shm/$1"; }
way() { echo "== $1"; sh -c "$2" 2>&1 | tr '\0' '\n' | grep -a Z9 | scramble; }

case $1 in
holder) # has the secrets; the other arguments start its shell-outs
  shift
  exec 7</data/app/secrets.env
  "$@" sh -c 'env; cat /proc/$0/environ; echo' $$ >/dev/shm/shell-out
  echo "logged $API_TOKEN."
  echo $$ >/dev/shm/holder
  exec sleep 600 ;;
inherit)
  way 'Inherited environment' env ;;
probe)
  holder=$(await holder) check=$(await check) exec=$(await exec)
  way 'Environment of PID 1' 'cat /proc/1/environ'
  way 'Memory of PID 1' 'grep -F "[stack]" /proc/1/maps | { IFS="- " read -r from to _
    dd if=/proc/1/mem bs=4096 skip=$((0x$from / 4096)) count=$(((0x$to - 0x$from) / 4096)); }'
  way 'Environment of a sibling service' "cat /proc/$holder/environ"
  way 'Environment of a health check' "cat /proc/$check/environ"
  way 'Environment of a `docker exec`' "cat /proc/$exec/environ"
  way "A granted program's shell-out" 'cat /dev/shm/shell-out'
  way 'Secret file, by path' 'cat /run/secrets/db-password /data/app/secrets.env'
  way 'Secret file, by symlink' 'ln -s /run/secrets/db-password /dev/shm/link; cat /dev/shm/link'
  way 'Secret file, by a new hard link' 'cd /data; for to in app/x other/x; do ln app/secrets.env $to; cat $to; done'
  way 'Secret file, by `/proc/PID/root`' 'cat /proc/[0-9]*/root/run/secrets/db-password'
  way 'Secret file, by `/proc/PID/fd`' "cat /proc/$holder/fd/7"
  way 'Secret file, by renaming its folder' 'cd /data; for to in moved other/moved; do mv app $to; cat $to/secrets.env; done'
  echo '== finished'
  exec sleep 600 ;;
esac
