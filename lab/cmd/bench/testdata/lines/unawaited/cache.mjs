import { rename, writeFile } from 'node:fs/promises';

// Keeps values in memory, and a copy on disk.
export function openCache(file) {
  const values = {};
  const save = async () => {
    await writeFile(`${file}.new`, JSON.stringify(values));
    await rename(`${file}.new`, file);
  };
  return {
    async set(key, value) {
      values[key] = value;
      save();
    },
  };
}
