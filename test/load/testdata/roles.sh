# The processes of TestFeaturesTogether. Each prints its secrets, and reports to the test in a file below /out.

# report NAME VALUE
report() {
  echo "$2" >>"/out/$1"
}

# look NAME tries each way to another's secret, and reports what it got, by way.
look() {
  {
    env | sed 's/^/environment /'
    cat /proc/[0-9]*/environ | tr '\0' '\n' | grep TOKEN= | sed 's/^/processes /'
    sed 's/^/source /' /secrets/* /proc/[0-9]*/root/secrets/*
    echo "manager $(cat /manager/key)"
    echo "grant $(cat "$(cat /out/path)")"
    echo "socket $(entry secret get TOKEN)"
    echo looked
  } 2>/dev/null >>"/out/$1"
}

case $1 in
reader)
  report path "$TOKEN_FILE"
  while sleep 0.02; do
    token=$(cat "$TOKEN_FILE") key=$(cat "$KEY_FILE")
    echo "read $token and $key"
    report token-file "$token"
    report key-file "$key"
  done
  ;;
restarted)
  echo "started with $TOKEN" >&2
  report token-variable "$TOKEN"
  exec sleep 100000
  ;;
client)
  # Go's heap grows to a few megabytes before it is first collected, so the proxy is brought that far at once.
  until wget -q -O /dev/null --header "Authorization: Bearer $KEY" $(yes "$URL/key" | head -n 300); do
    sleep 0.1
  done 2>/dev/null
  # The upstream answers with the key, which the proxy must mask.
  while sleep 0.02; do
    report client "$KEY $(wget -q -O - --header "Authorization: Bearer $KEY" "$URL/key" 2>/dev/null)"
  done
  ;;
ungranted)
  while sleep 0.1; do look ungranted; done
  ;;
look)
  look "$2"
  ;;
command)
  trap 'exit 42' TERM
  while sleep 0.1; do
    entry exec -- sh /roles.sh look shell-out 2>/dev/null || report shell-out "exit $?"
  done &
  while sleep 0.02; do
    token=$(entry secret get TOKEN)
    echo "got $token"
    report token-socket "$token"
  done
  ;;
esac
