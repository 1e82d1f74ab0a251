const test = require('node:test');
const assert = require('node:assert');
const { pack } = require('./pack');

test('the header comes first', async () => {
  const parts = await pack('header', 'body');
  assert.strictEqual(parts.indexOf(4), 1);
});
