const { spawn } = require('node:child_process');

// Gives what a program printed.
exports.run = (program, args) => new Promise((resolve) => {
  const child = spawn(program, args);
  let printed = '';
  child.stdout.on('data', (chunk) => { printed += chunk; });
  child.on('exit', () => resolve(printed));
});
