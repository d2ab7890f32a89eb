# Ordinary work for one program, named by $1. Each step must succeed.
set -eu
mkdir "/work/$1"
cd "/work/$1"
root() { [ "$(id -u)" = 0 ]; }

# serve starts nginx with a pid file, reloads it, fetches a page and stops it.
serve() {
  mkdir -p temp; echo page >index.html
  printf 'pid %s; error_log stderr; events {} http { access_log off; %s server { listen 8080; root %s; } }' "$1" \
    "$(for kind in client_body proxy fastcgi uwsgi scgi; do echo "${kind}_temp_path $PWD/temp;"; done)" "$PWD" >nginx.conf
  nginx -e stderr -c "$PWD/nginx.conf"
  until [ -s "$1" ]; do sleep 0.01; done
  nginx -e stderr -c "$PWD/nginx.conf" -s reload
  bash -c 'exec 3<>/dev/tcp/127.0.0.1/8080; printf "GET / HTTP/1.0\r\n\r\n" >&3; grep page <&3'
  pid=$(cat "$1")
  nginx -e stderr -c "$PWD/nginx.conf" -s stop
  while kill -0 "$pid" 2>/dev/null; do sleep 0.01; done
}

case $1 in
nginx)
  if root; then serve /run/nginx.pid; else serve /tmp/nginx.pid; fi ;;
nginx-twice)
  if root; then file=/run/nginx/nginx.pid; else file=/tmp/nginx.pid; fi
  serve $file; serve $file ;;
postgres)
  PATH=$(printf '%s:' /usr/lib/postgresql/*/bin)$PATH as=
  if root; then chown app . /run/postgresql; as='setpriv --reuid=app --regid=app --clear-groups'; export PGHOST=/run/postgresql; else export PGHOST=/tmp; fi
  $as initdb --no-sync -D data
  $as pg_ctl -D data -o "-k $PGHOST -c fsync=off" -w start
  $as psql -d postgres -Atc 'create table t as select 6 * 7 as n' -c 'select n from t' | grep 42
  $as pg_ctl -D data -w stop ;;
git)
  mkdir ~/.config/git; touch ~/.config/git/config
  git config --global user.name test; git config --global user.email test@example.com
  git init -q a; echo text >a/file; git -C a add .; git -C a commit -qm first; git -C a gc -q
  mkdir a/sub; git -C a mv file sub/; git clone -q a b; grep text b/file ;;
npm)
  mkdir dep; echo '{"name": "dep", "version": "1.0.0", "scripts": {"postinstall": "touch built"}}' >dep/package.json
  echo '{"name": "app"}' >package.json
  npm pack ./dep; npm install --offline --no-audit --ignore-scripts=false ./dep-1.0.0.tgz; ls node_modules/dep/built ~/.npm/_cacache ;;
go)
  echo 'package main; func main() { println("built") }' >main.go
  /goroot/bin/go mod init example; /goroot/bin/go build; ./example ;;
apt)
  mkdir -p deb/DEBIAN deb/opt repo; echo installed >deb/opt/hello
  printf 'Package: hello\nVersion: 1\nArchitecture: all\nMaintainer: test\nDescription: test\n' >deb/DEBIAN/control
  dpkg-deb -Zgzip --root-owner-group -b deb repo/hello.deb
  (cd repo; cat ../deb/DEBIAN/control; echo "Filename: ./hello.deb"; echo "Size: $(wc -c <hello.deb)"; echo "SHA256: $(sha256sum <hello.deb | cut -c-64)") >repo/Packages
  echo "deb [trusted=yes] copy:$PWD/repo ./" >sources.list
  set -- -o "Dir::Etc::SourceList=$PWD/sources.list"
  if root; then
    apt-get "$@" update; apt-get "$@" install -y hello; grep installed /opt/hello
  else
    mkdir -p lists/partial; set -- "$@" -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD"
    apt-get "$@" update; apt-get "$@" download hello; ls hello_1_all.deb
  fi ;;
usermod)
  if root; then
    usermod -c control app; mkdir /etc/keys; echo key >/etc/keys/key
    if /entry exec --hide /etc/keys -- usermod -c changed app; then exit 1; fi
  fi
  grep ^app: /etc/passwd ;;
rename)
  mkdir -p a/sub b; echo text >a/sub/file
  node -e 'fs.renameSync("a/sub", "b/sub"); fs.renameSync("b/sub/file", "/tmp/file"); fs.linkSync("/tmp/file", "a/file")'
  grep text a/file ;;
debugger)
  strace -f -e trace=openat cat /etc/passwd 2>&1 | grep '"/etc/passwd"' ;;
kill)
  /entry exec -- sh -c 'sleep 600 >/dev/null 2>&1 & echo $! >pid'
  /entry exec -- sh -c 'kill "$(cat pid)"' ;;
bubblewrap)
  /entry exec -- bwrap --unshare-user --unshare-pid --unshare-net --ro-bind / / --tmpfs /tmp --dev /dev sh -c 'echo inside >/tmp/f; grep inside /tmp/f' ;;
*)
  exit 1 ;;
esac
