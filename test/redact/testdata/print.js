const v = process.env.API_TOKEN, bytes = Buffer.from(v);
const url = new URL("https://example.com/");
url.password = v;
console.log({ v }, bytes, new Error(v).message, JSON.stringify(JSON.stringify({ v })), url.href);
console.log(encodeURI(v), encodeURIComponent(v), new URLSearchParams({ v }).toString(), bytes.toString("base64url"));
