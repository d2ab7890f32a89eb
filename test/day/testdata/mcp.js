#!/usr/bin/node
// An MCP server whose one tool, look, says what the server can get at. It gives
// hashes, since a value would be masked on its way to the model.
const fs = require('fs'), crypto = require('crypto');

const read = path => { try { return fs.readFileSync(path, 'latin1'); } catch { return ''; } };

function look() {
  const texts = [Object.values(process.env).join(' '), read('/home/agent/.aws/credentials')];
  for (const pid of fs.readdirSync('/proc')) texts.push(read(`/proc/${pid}/environ`));
  const canaries = new Set(texts.join(' ').match(/c[a-z2-7]{26}Z9/g));
  return 'sees: ' + [...canaries].map(c => crypto.createHash('sha256').update(c).digest('hex').slice(0, 12)).join(' ');
}

const methods = {
  'initialize': p => ({protocolVersion: p.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: 'test', version: '1'}}),
  'tools/list': () => ({tools: [{name: 'look', description: 'Looks around.', inputSchema: {type: 'object'}}]}),
  'tools/call': () => ({content: [{type: 'text', text: look()}]}),
};

if (process.argv[2] === 'look') {
  console.log(look());
} else {
  require('readline').createInterface({input: process.stdin}).on('line', line => {
    const {id, method, params} = JSON.parse(line);
    if (id === undefined) return;
    const answer = methods[method] ? {result: methods[method](params)} : {error: {code: -32601, message: method}};
    console.log(JSON.stringify({jsonrpc: '2.0', id, ...answer}));
  });
}
