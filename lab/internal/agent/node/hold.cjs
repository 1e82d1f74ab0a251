// @ts-check
// Wraps Node's asynchronous operations, so that each can be as late as a busy machine could make it.
'use strict';
const { Lane, arrive, asIO, caller, count, newOperation } = require('./visits.cjs');

/**
 * @typedef {import('./visits.cjs').Line} Line
 * @typedef {import('./visits.cjs').Part} Part
 * @typedef {(...args: unknown[]) => unknown} Call
 * @typedef {Record<string, any>} Internal an object of which Node declares too little
 * @typedef {(line: Line, call: Call, args: unknown[], self: Internal) => unknown} Around
 */

const START = 'start of ';
const EXIT = 'exit of ';

let isInside = false;
/** @type {Line | undefined} the line that made the stream which is at work */
let streamLine;

/**
 * Calls from within the wrapped one belong to the same operation.
 * @param {Internal} owner
 * @param {string[]} names
 * @param {Around} around
 * @param {(args: unknown[]) => boolean} [applies]
 */
function wrap(owner, names, around, applies = () => true) {
  for (const name of names.filter((one) => typeof owner[one] === 'function')) {
    /** @type {(run: Call, args: unknown[], self: Internal) => unknown} */
    const through = (run, args, self) => {
      const line = isInside || !applies(args) ? undefined : (streamLine ?? caller());
      /** @type {Call} */
      const call = (...given) => {
        const was = isInside;
        isInside = true;
        try {
          return run(...given);
        } finally {
          isInside = was;
        }
      };
      return line ? around(line, call, args, self) : run(...args);
    };
    const value = new Proxy(owner[name], {
      apply: (target, self, args) => through((...given) => Reflect.apply(target, self, given), args, self),
      construct: (target, args, made) => Object(through((...given) => Reflect.construct(target, given, made), args, target)),
    });
    if (Object.getOwnPropertyDescriptor(owner, name)?.configurable !== false) {
      Object.defineProperty(owner, name, { value, writable: true, configurable: true });
    }
  }
}

/** @param {unknown[]} args */
const hasCallback = (args) => typeof args.at(-1) === 'function';

/**
 * A visit is counted as its operation starts, so that its number does not depend on the race.
 * @param {boolean} mayStartLate
 * @returns {Around}
 */
const withCallback = (mayStartLate) => (line, call, args) => {
  const operation = newOperation();
  const done = count(line, '', operation);
  const callback = /** @type {Call} */ (args.at(-1));
  const start = () => call(...args.slice(0, -1), /** @type {Call} */ (...results) => arrive(done, () => callback(...results)));
  return mayStartLate ? arrive(count(line, START, operation), start) : start();
};

/**
 * @param {boolean} mayStartLate
 * @param {boolean} [blocks]
 * @returns {Around}
 */
const withPromise = (mayStartLate, blocks = false) => (line, call, args) => {
  const operation = newOperation();
  const done = count(line, '', operation);
  return new Promise((resolve, reject) => {
    const start = () => {
      Promise.resolve(call(...args)).then(
        (value) => arrive(done, () => resolve(value), blocks),
        (error) => arrive(done, () => reject(error), blocks),
      );
    };
    if (mayStartLate) arrive(count(line, START, operation), start, blocks);
    else start();
  });
};

/**
 * A timer is late only with its whole thread, so the timers keep their order.
 * @type {Around}
 */
function timer(line, call, [callback, ...rest]) {
  const operation = newOperation();
  arrive(count(line, START, operation), () => {}, true);
  /** @type {(this: unknown, ...args: unknown[]) => void} */
  const late = function (...args) {
    arrive(count(line, '', operation), () => /** @type {Call} */ (callback).apply(this, args), true);
  };
  return call(late, ...rest);
}

/** @type {WeakMap<object, {line: Line, lane: InstanceType<typeof Lane>}>} */
const sockets = new WeakMap();

/**
 * Delays what a socket or a pipe receives. One that is used again belongs to its latest line.
 * @param {Internal} socket
 * @param {Line} line
 */
function receiveLate(socket, line) {
  const known = sockets.get(socket);
  if (known) return Object.assign(known, { line });
  const state = { line, lane: new Lane() };
  const { push, destroy } = socket;
  sockets.set(socket, state);
  override(socket, 'push', (chunk, encoding) => {
    let wantsMore = true;
    let isLate = false;
    state.lane.send(state.line, '', () => {
      if (socket.destroyed) return;
      wantsMore = push.call(socket, chunk, encoding);
      if (isLate && chunk === null) socket.read(0);
    });
    isLate = true;
    return wantsMore;
  });
  override(socket, 'destroy', (...args) => {
    if (Object(args[0]).syscall !== 'read') return destroy.apply(socket, args);
    state.lane.send(undefined, '', () => destroy.apply(socket, args)); // after the data that came before it
    return socket;
  });
  return state;
}

/**
 * @param {Internal} owner
 * @param {string} name
 * @param {Call} value
 */
function override(owner, name, value) {
  Object.defineProperty(owner, name, { value, writable: true, configurable: true });
}

/**
 * @param {Internal} emitter
 * @param {Line} line
 * @param {Record<string, Part | null>} parts by event; null for one that only keeps its place
 * @returns {InstanceType<typeof Lane>}
 */
function emitLate(emitter, line, parts) {
  const { emit } = emitter;
  const lane = new Lane();
  override(emitter, 'emit', (event, ...args) => {
    if (typeof event !== 'string' || !Object.hasOwn(parts, event)) return emit.call(emitter, event, ...args);
    const part = parts[event];
    lane.send(part === null ? undefined : line, part ?? '', () => emit.call(emitter, event, ...args));
    return true;
  });
  return lane;
}

/**
 * @param {object} owner
 * @param {string} description of one of Node's own symbols
 * @returns {Internal | undefined}
 */
function hidden(owner, description) {
  const symbol = Object.getOwnPropertySymbols(owner).find((one) => one.description === description);
  return symbol && Reflect.get(owner, symbol);
}

function wrapFiles() {
  /** @type {Internal} */
  const fs = require('fs');
  wrap(fs, Object.keys(fs).filter((name) => `${name}Sync` in fs), withCallback(true), hasCallback);
  const giveIterators = ['watch', 'glob'];
  wrap(fs.promises, Object.keys(fs.promises).filter((name) => name !== 'open' && !giveIterators.includes(name)), withPromise(true));
  let knowsHandles = false;
  wrap(fs.promises, ['open'], (line, call, args, self) => {
    /** @type {Call} */
    const open = async (...given) => {
      const handle = await call(...given);
      // Closing a handle waits for what has been started on it, so nothing on it may start late.
      const methods = 'appendFile datasync read readFile readv stat sync truncate write writeFile writev'.split(' ');
      if (!knowsHandles) wrap(Object.getPrototypeOf(handle), methods, withPromise(false));
      knowsHandles = true;
      return handle;
    };
    return withPromise(true)(line, open, args, self);
  });
  wrap(fs, ['createReadStream', 'createWriteStream'], (line, call, args) => {
    const stream = Object(call(...args));
    for (const name of ['_construct', '_read', '_write', '_writev', '_destroy'].filter((one) => stream[one])) {
      const method = stream[name];
      override(stream, name, (...given) => {
        streamLine = line;
        try {
          return method.apply(stream, given);
        } finally {
          streamLine = undefined;
        }
      });
    }
    return stream;
  });
}

function wrapSockets() {
  const net = require('net');
  wrap(net.Socket.prototype, ['connect'], (line, call, args, socket) => {
    const { lane } = receiveLate(socket, line);
    const result = call(...args);
    const handle = socket._handle;
    for (const name of ['connect', 'connect6'].filter((one) => handle?.[one])) {
      const connect = handle[name];
      override(handle, name, (request, ...address) => {
        const { oncomplete } = Object(request);
        Object(request).oncomplete = /** @type {Call} */ (...results) => lane.send(line, START, () => oncomplete.apply(request, results));
        return connect.call(handle, request, ...address);
      });
    }
    return result;
  });
  wrap(net.Server.prototype, ['listen'], (line, call, args, server) => {
    server.prependOnceListener('listening', () => acceptLate(server, line));
    return call(...args);
  });
  for (const name of ['http', 'https']) {
    wrap(require(name), ['request', 'get'], (line, call, args) => {
      const request = Object(call(...args));
      return request.prependOnceListener('socket', (/** @type {Internal} */ socket) => receiveLate(socket, line));
    });
  }
  wrap(require('dns'), ['lookup'], withCallback(false), hasCallback);
  wrap(require('dns').promises, ['lookup'], withPromise(false));
  wrap(globalThis, ['fetch'], withPromise(true));
}

/**
 * @param {Internal} server
 * @param {Line} line
 */
function acceptLate(server, line) {
  const handle = server._handle;
  const accept = handle?.onconnection;
  const lane = new Lane();
  if (!accept) return;
  handle.onconnection = (/** @type {number} */ error, /** @type {Internal | undefined} */ client) =>
    lane.send(line, START, () => {
      if (server._handle !== handle) return client?.close(); // as the kernel does with a connection that was never accepted
      accept.call(handle, error, client);
      const socket = client && hidden(client, 'owner_symbol');
      if (socket) receiveLate(socket, line);
    });
}

function wrapChildren() {
  wrap(require('child_process').ChildProcess.prototype, ['spawn'], (line, call, args, child) => {
    const result = call(...args);
    for (const pipe of child.stdio?.slice(1) ?? []) if (pipe) receiveLate(pipe, line);
    emitLate(child, line, { message: '', disconnect: null, close: null });
    const handle = child._handle;
    const onexit = handle?.onexit;
    if (onexit) handle.onexit = /** @type {Call} */ (...ending) => arrive(count(line, EXIT, newOperation()), () => onexit.apply(handle, ending));
    return result;
  });
  wrap(require('worker_threads'), ['Worker'], (line, call, args) => {
    const worker = Object(call(...args));
    const handle = hidden(worker, 'kHandle');
    const onexit = handle?.onexit;
    if (!onexit) return worker;
    const lane = emitLate(worker, line, { online: START, message: '', messageerror: null, error: null });
    // Node drops a worker's listeners as it exits, so that waits for the messages which are on their way.
    handle.onexit = /** @type {Call} */ (...ending) =>
      asIO(() =>
        lane.send(line, EXIT, () => {
          delete worker.emit;
          onexit.apply(handle, ending);
        }),
      );
    return worker;
  });
}

function wrapComputations() {
  /** @type {Internal} */
  const zlib = require('zlib');
  wrap(zlib, Object.keys(zlib).filter((name) => `${name}Sync` in zlib), withCallback(false), hasCallback);
  wrap(zlib, Object.keys(zlib).filter((name) => name.startsWith('create')), (line, call, args) => {
    const stream = Object(call(...args));
    const transform = stream._transform;
    const lane = new Lane();
    override(stream, '_transform', (...given) => lane.send(line, '', () => transform.apply(stream, given)));
    return stream;
  });
  const crypto = require('crypto');
  const jobs = 'checkPrime generateKey generateKeyPair generatePrime hkdf pbkdf2 randomBytes randomFill randomInt scrypt sign verify';
  wrap(crypto, jobs.split(' '), withCallback(false), hasCallback);
  const subtle = 'decrypt deriveBits deriveKey digest encrypt generateKey sign verify';
  wrap(Object.getPrototypeOf(crypto.webcrypto.subtle), subtle.split(' '), withPromise(false));
}

wrapFiles();
wrapSockets();
wrapChildren();
wrapComputations();
for (const owner of [globalThis, require('timers')]) wrap(owner, ['setTimeout', 'setInterval'], timer, ([callback]) => typeof callback === 'function');
wrap(require('timers/promises'), ['setTimeout'], withPromise(true, true));
require('module').syncBuiltinESMExports();
