printf '#!/bin/sh\necho "$TRY"\n' >/work/askpass
chmod +x /work/askpass
ask() {
  TRY=$1 SSH_ASKPASS=/work/askpass SSH_ASKPASS_REQUIRE=force ssh -q -o StrictHostKeyChecking=no \
    -o NumberOfPasswordPrompts=1 app@127.0.0.1 'expr 6 \* 7' </dev/null
}
ask "$USER_PASSWORD" || exit
ask app || echo refused
