exports.size = () => require('node:fs/promises').stat('.');
//# sourceMappingURL=size.js.map
