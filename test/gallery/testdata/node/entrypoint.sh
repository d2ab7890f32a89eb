#!/bin/sh
set -e
echo '{"name": "app", "scripts": {"start": "node server.js"}}' >package.json
cat >server.js <<'JS'
const key = process.env.API_KEY ?? "";
require("http").createServer((request, response) => {
  console.log(request.url);
  response.end((request.headers["x-key"] ?? "") === key ? "42\n" : "refused\n");
}).listen(3000);
JS
export npm_config_update_notifier=false
exec "$@"
