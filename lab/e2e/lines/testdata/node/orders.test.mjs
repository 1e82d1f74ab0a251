// Each test relies only on an order that Node guarantees.
import assert from 'node:assert';
import { execFile, fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import test from 'node:test';
import { promisify } from 'node:util';
import { Worker } from 'node:worker_threads';
import zlib from 'node:zlib';

const dir = process.env.TRIAL_DIR;

test('timers', async () => {
  const seen = [];
  setTimeout(() => seen.push(1), 1);
  setTimeout(() => seen.push(2), 1);
  await new Promise((resolve) => setTimeout(resolve, 1));
  assert.deepStrictEqual(seen, [1, 2]);
});

test('an immediate comes before a timer after I/O', async () => {
  const first = await new Promise((resolve) => fs.stat('.', () => {
    setTimeout(resolve, 0, 'timer');
    setImmediate(resolve, 'immediate');
  }));
  assert.strictEqual(first, 'immediate');
});

test('streams', async () => {
  await pipeline(['a', 'b', 'c'], zlib.createGzip(), fs.createWriteStream(`${dir}/abc.gz`));
  assert.strictEqual(await text(fs.createReadStream(`${dir}/abc.gz`, { highWaterMark: 8 }).pipe(zlib.createGunzip())), 'abc');
});

test('a handle closes after its writes', async () => {
  const handle = await fs.promises.open(`${dir}/handle`, 'w');
  await Promise.all([handle.write('x'), handle.close()]);
  assert.strictEqual(await promisify(fs.readFile)(`${dir}/handle`, 'utf8'), 'x');
});

test('a socket ends after its data', async () => {
  const server = net.createServer((socket) => socket.pipe(socket)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  assert.strictEqual(await text(net.connect(server.address().port, '127.0.0.1').end('echo')), 'echo');
  server.close();
});

test('http', async () => {
  const server = http.createServer((_, response) => response.end('page')).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const [response] = await once(http.get({ host: '127.0.0.1', port: server.address().port, agent: false }), 'response');
  assert.strictEqual(await text(response), 'page');
  server.close();
});

test('a child closes after its output', async () => {
  const child = spawn('echo', ['a']);
  let printed = '';
  child.stdout.on('data', (chunk) => { printed += chunk; });
  await once(child, 'close');
  assert.strictEqual(printed + (await promisify(execFile)('echo', ['b'])).stdout, 'a\nb\n');
});

test('messages keep their order, and come before the end', async () => {
  fs.writeFileSync(`${dir}/child.cjs`, 'process.send(1); process.send(2, () => process.disconnect())');
  const worker = 'const { parentPort } = require("worker_threads"); parentPort.postMessage(1); parentPort.postMessage(2)';
  for (const [start, end] of [[() => new Worker(worker, { eval: true }), 'exit'], [() => fork(`${dir}/child.cjs`), 'disconnect']]) {
    const seen = [];
    await once(start().on('message', (message) => seen.push(message)), end);
    assert.deepStrictEqual(seen, [1, 2]);
  }
});

test('a message waits for its listener', async () => {
  fs.writeFileSync(`${dir}/two.cjs`, 'process.send(1); process.on("message", () => process.send(2))');
  const child = fork(`${dir}/two.cjs`);
  const exited = once(child, 'exit');
  await once(child, 'message');
  child.send('more');
  await new Promise((resolve) => setTimeout(resolve, 60));
  assert.deepStrictEqual((await once(child, 'message'))[0], 2);
  child.disconnect();
  await exited;
});

test('arguments are read and checked at the call', async () => {
  assert.throws(() => fs.readFile(undefined, () => {}));
  const options = { encoding: 'utf8' };
  const read = fs.promises.readFile('/dev/null', options);
  options.encoding = null;
  assert.strictEqual(await read, '');
});
