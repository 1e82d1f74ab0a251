const net = require('node:net');

// Keeps a list of its clients.
exports.startHub = () => new Promise((resolve) => {
  const clients = [];
  const server = net.createServer((socket) => clients.push(socket));
  server.listen(0, '127.0.0.1', () => resolve({ server, clients }));
});
