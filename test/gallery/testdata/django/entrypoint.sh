#!/bin/sh
set -e
cat >site_settings.py <<'PYTHON'
import os
from django.core import signing
from django.http import HttpResponse
from django.urls import path

SECRET_KEY = os.environ.get("SECRET_KEY", "insecure-default")
ALLOWED_HOSTS = ["*"]
ROOT_URLCONF = __name__

def check(request):
    try:
        return HttpResponse(signing.Signer(salt="s").unsign(request.GET["signed"]) + "\n")
    except signing.BadSignature:
        return HttpResponse("refused\n")

urlpatterns = [path("logged", check)]
PYTHON
export PYTHONPATH=$PWD DJANGO_SETTINGS_MODULE=site_settings
exec "$@"
