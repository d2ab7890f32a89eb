curl -s -o /dev/null http://127.0.0.1:8000/ || exit
ask() {
  signed=$(KEY=$1 /usr/bin/python3 -c '
import os
from django.conf import settings
from django.core import signing
settings.configure(SECRET_KEY=os.environ["KEY"])
print(signing.Signer(salt="s").sign("42"))')
  curl -fsG --data-urlencode "signed=$signed" http://127.0.0.1:8000/logged
}
ask "$SECRET_KEY" || exit
ask insecure-default
