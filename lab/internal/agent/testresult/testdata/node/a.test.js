const { test, describe, it } = require('node:test');
const assert = require('node:assert');
test('passes', () => { console.log('stale, but fine'); });
test('fails #1', () => { console.log('about to'); assert.strictEqual(1, 2); });
test('skipped', { skip: 'no tmux' }, () => {});
test('later', { todo: true }, () => { throw new Error('not yet'); });
describe('pool', () => {
  it('opens', () => {});
  describe('when full', () => {
    it('waits', () => { throw new Error('stale connection'); });
  });
});
test('parent', async (t) => { await t.test('child', () => {}); throw new Error('own failure'); });
