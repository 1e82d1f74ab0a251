const test = require('node:test');
const assert = require('node:assert');
const net = require('node:net');
const { once } = require('node:events');
const { startHub } = require('./hub');

test('counts a client', async (t) => {
  const { server, clients } = await startHub();
  const client = net.connect(server.address().port, '127.0.0.1');
  t.after(() => [client.destroy(), server.close()]);
  await once(client, 'connect');
  await new Promise(setImmediate);
  assert.strictEqual(clients.length, 1);
});
