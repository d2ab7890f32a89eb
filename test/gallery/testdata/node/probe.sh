curl -fs -H "X-Key: $API_KEY" http://127.0.0.1:3000/logged || exit
curl -fs http://127.0.0.1:3000/
