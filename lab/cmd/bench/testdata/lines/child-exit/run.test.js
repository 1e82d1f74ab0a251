const test = require('node:test');
const assert = require('node:assert');
const { run } = require('./run');

test('gives the output', async () => {
  assert.strictEqual(await run('echo', ['hello']), 'hello\n');
});
