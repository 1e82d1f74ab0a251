// Each test passes only if its operation is at least as late as its hold.
const assert = require('node:assert');
const { spawn } = require('node:child_process');
const crypto = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const test = require('node:test');
const { Worker } = require('node:worker_threads');
const zlib = require('node:zlib');
const { size } = require('./dist/size');

const server = net.createServer((socket) => socket.end('x')).unref();
const operations = {
  callback: () => new Promise((resolve) => fs.stat('.', resolve)),
  promise: () => fs.promises.stat('.'),
  stream: () => once(fs.createReadStream(__filename), 'data'),
  socket: () => once(net.connect(server.address().port), 'data'),
  child: () => once(spawn('echo').stdout, 'data'),
  zlib: () => new Promise((resolve) => zlib.gzip('x', resolve)),
  crypto: () => new Promise((resolve) => crypto.randomBytes(1, resolve)),
  worker: () => once(new Worker('require("worker_threads").parentPort.postMessage(1)', { eval: true }), 'message'),
  mapped: size,
};

server.listen(0);
for (const [name, operation] of Object.entries(operations)) {
  test(name, async () => {
    const start = performance.now();
    await operation();
    assert(performance.now() - start >= 195);
  });
}
