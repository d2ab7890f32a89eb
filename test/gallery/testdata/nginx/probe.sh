curl -fs -H "X-Token: $ORIGIN_TOKEN" http://127.0.0.1/logged || exit
curl -s http://127.0.0.1/
