// Signs messages with the platform's token, which it reads once from a pipe.
const crypto = require("node:crypto");
const fs = require("node:fs");
const http = require("node:http");
const util = require("node:util");

const { values } = util.parseArgs({ options: { "provision-fd": { type: "string" } } });
const fd = Number(values["provision-fd"]);
const { PLATFORM_TOKEN } = JSON.parse(fs.readFileSync(fd, "utf8"));
fs.closeSync(fd);

http.createServer((request, response) => {
  request.pipe(crypto.createHmac("sha256", PLATFORM_TOKEN).setEncoding("hex")).pipe(response);
}).listen(8082, "127.0.0.1");
