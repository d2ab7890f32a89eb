// Signs each path with the session key, and has the helper sign it for the platform.
const crypto = require("node:crypto");
const fs = require("node:fs");
const http = require("node:http");

http.createServer(async (request, response) => {
  // The file follows rotation, so it is read for each request.
  const key = fs.readFileSync(process.env.SESSION_KEY_FILE, "utf8").trim();
  const session = crypto.createHmac("sha256", key).update(request.url).digest("hex");
  try {
    const answer = await fetch("http://127.0.0.1:8082/", { method: "POST", body: request.url });
    response.setHeader("Content-Type", "application/json");
    response.end(JSON.stringify({ session, platform: await answer.text() }) + "\n");
  } catch {
    response.writeHead(502).end();
  }
}).listen(8081, "127.0.0.1");
