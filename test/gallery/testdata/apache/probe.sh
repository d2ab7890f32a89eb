curl -fs -d "password=$DB_PASSWORD" 'http://127.0.0.1/index.php?logged' || exit
curl -fs -d password=example http://127.0.0.1/index.php
