import assert from 'node:assert';
import { mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import test from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { openCache } from './cache.mjs';

test('a value reaches the disk', async () => {
  const file = `${mkdtempSync(`${tmpdir()}/cache`)}/values.json`;
  await openCache(file).set('a', 1);
  await setTimeout(100);
  assert.strictEqual(readFileSync(file, 'utf8'), '{"a":1}');
});
