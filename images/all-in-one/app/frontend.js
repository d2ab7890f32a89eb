// Serves a page, and passes /api on to the backend. It needs no secret.
const http = require("node:http");

http.createServer((request, response) => {
  if (!request.url.startsWith("/api/")) {
    response.setHeader("Content-Type", "text/html");
    response.end('<a href="/api/hello">Sign a message</a>\n');
    return;
  }
  http.get({ host: "127.0.0.1", port: 8081, path: request.url }, (answer) => {
    answer.pipe(response.writeHead(answer.statusCode, answer.headers));
  }).on("error", () => response.writeHead(502).end());
}).listen(8080);
