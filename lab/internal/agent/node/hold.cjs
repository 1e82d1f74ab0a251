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
 * Node reads a call's options at once, so a call that starts late gets copies.
 * @param {unknown} arg
 * @returns {unknown}
 */
function copyOf(arg) {
  if (arg instanceof URL) return new URL(arg);
  return arg?.constructor === Object ? Object.fromEntries(Object.entries(arg).map(([key, value]) => [key, value?.constructor === Object ? { ...value } : value])) : arg;
}

/** @param {unknown} arg */
const isData = (arg) => typeof arg === 'string' || ArrayBuffer.isView(arg);

/**
 * A call with bad arguments throws at once, so it must not start late.
 * @param {unknown[]} args
 */
function looksValid([target, ...rest]) {
  const isTarget = (isData(target) && !String(target).includes('\0')) || target instanceof URL || Number.isInteger(target);
  return isTarget && rest.every((arg) => arg !== undefined);
}

/**
 * A visit is counted as its operation starts, so that its number does not depend on the race.
 * @param {(args: unknown[]) => boolean} mayStartLate
 * @returns {Around}
 */
const withCallback = (mayStartLate) => (line, call, args) => {
  const operation = newOperation();
  const done = count(line, '', operation);
  const callback = /** @type {Call} */ (args.at(-1));
  /** @param {unknown[]} given */
  const start = (given) => call(...given.slice(0, -1), /** @type {Call} */ (...results) => arrive(done, () => callback(...results)));
  if (!mayStartLate(args)) return start(args);
  const copies = args.map(copyOf);
  return arrive(count(line, START, operation), () => start(copies));
};

/**
 * @param {boolean} mayStartLate
 * @param {boolean} [blocks]
 * @returns {Around}
 */
const withPromise = (mayStartLate, blocks = false) => (line, call, args) => {
  const operation = newOperation();
  const done = count(line, '', operation);
  const given = mayStartLate && !blocks ? args.map(copyOf) : args;
  let start = () => {};
  const promise = new Promise((resolve, reject) => {
    start = () => {
      Promise.resolve(call(...given)).then(
        (value) => arrive(done, () => resolve(value), blocks),
        (error) => arrive(done, () => reject(error), blocks),
      );
    };
  });
  if (mayStartLate) arrive(count(line, START, operation), start, blocks);
  else start();
  return promise;
};

const never = () => false;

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
  /** @type {unknown[][]} Node keeps a message for which there is no listener yet */
  const unheard = [];
  const offer = () => {
    while (unheard.length > 0 && emitter.listenerCount('message') > 0) emit.call(emitter, 'message', ...unheard.splice(0, 1)[0]);
  };
  override(emitter, 'emit', (event, ...args) => {
    if (event === 'newListener' && unheard.length > 0) asIO(offer);
    if (typeof event !== 'string' || !Object.hasOwn(parts, event)) return emit.call(emitter, event, ...args);
    const part = parts[event];
    const wasHeard = emitter.listenerCount(event) > 0;
    lane.send(part === null ? undefined : line, part ?? '', () => {
      if (event !== 'message' || !wasHeard) return emit.call(emitter, event, ...args);
      unheard.push(args);
      return offer();
    });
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
  const takeData = ['appendFile', 'writeFile', 'write'];
  wrap(fs, Object.keys(fs).filter((name) => `${name}Sync` in fs && !takeData.includes(name)), withCallback(looksValid), hasCallback);
  wrap(fs, takeData, withCallback((args) => looksValid(args) && isData(args[1])), hasCallback);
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
  wrap(require('dns'), ['lookup'], withCallback(never), hasCallback);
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

/** @type {Set<number>} the children that have ended, and whose parent has not heard of it yet */
const zombies = new Set();

/**
 * @param {Internal} child
 * @param {Line} line
 */
function exitLate(child, line) {
  const handle = child._handle;
  const { onexit } = handle;
  handle.onexit = /** @type {Call} */ (...ending) => {
    zombies.add(child.pid);
    override(handle, 'kill', () => 0);
    arrive(count(line, EXIT, newOperation()), () => {
      zombies.delete(child.pid);
      onexit.apply(handle, ending);
    });
  };
}

function wrapChildren() {
  // A signal still reaches a child until its parent has heard of its end.
  process.kill = new Proxy(process.kill, { apply: (kill, self, args) => zombies.has(args[0]) || Reflect.apply(kill, self, args) });
  wrap(require('child_process').ChildProcess.prototype, ['spawn'], (line, call, args, child) => {
    const result = call(...args);
    for (const pipe of child.stdio?.slice(1) ?? []) if (pipe) receiveLate(pipe, line);
    const lane = emitLate(child, line, { message: '', disconnect: null, close: null });
    const channel = hidden(child, 'kChannelHandle');
    const onread = channel?.onread;
    // The channel's end comes after its messages.
    if (onread) channel.onread = /** @type {Call} */ (data) => (data ? onread.call(channel, data) : lane.send(undefined, '', () => child.connected && onread.call(channel)));
    if (child.pid) exitLate(child, line);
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
  wrap(zlib, Object.keys(zlib).filter((name) => `${name}Sync` in zlib), withCallback(never), hasCallback);
  wrap(zlib, Object.keys(zlib).filter((name) => name.startsWith('create')), (line, call, args) => {
    const stream = Object(call(...args));
    const transform = stream._transform;
    const lane = new Lane();
    override(stream, '_transform', (...given) => lane.send(line, '', () => transform.apply(stream, given)));
    return stream;
  });
  const crypto = require('crypto');
  const jobs = 'checkPrime generateKey generateKeyPair generatePrime hkdf pbkdf2 randomBytes randomFill randomInt scrypt sign verify';
  wrap(crypto, jobs.split(' '), withCallback(never), hasCallback);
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
