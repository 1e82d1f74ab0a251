const { Worker } = require('node:worker_threads');
const zlib = require('node:zlib');

// Gives an archive's parts: the packed header, and then the body's length.
exports.pack = (header, body) => new Promise((resolve) => {
  const parts = [];
  const add = (part) => parts.push(part) === 2 && resolve(parts);
  zlib.gzip(header, (_, packed) => add(packed));
  const source = 'const w = require("node:worker_threads"); w.parentPort.postMessage(w.workerData.length)';
  new Worker(source, { eval: true, workerData: body }).on('message', add);
});
