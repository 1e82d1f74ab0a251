import { stat } from 'node:fs/promises';

export function size(): Promise<unknown> {
  return stat('.');
}
