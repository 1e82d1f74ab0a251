// @ts-check
// Finds the user's line behind a call, counts its visits in this process, and delays those that a rule covers.
'use strict';
const { access, existsSync, openSync, readFileSync, writeSync } = require('fs');
const { SourceMap, findSourceMap } = require('module');
const path = require('path');
const { setTimeout } = require('timers');
const { fileURLToPath } = require('url');
const { threadId } = require('worker_threads');

/**
 * @typedef {{file: string, line: number}} Line
 * @typedef {'' | 'start of ' | 'exit of '} Part
 * @typedef {Line & {part: Part, nth: number}} Visit
 * @typedef {Visit & {operation: number}} Arrival
 * @typedef {Line & {part: Part, hold: number, from: number, to: number, ms: number, allowance: number, until?: Visit}} Rule
 * @typedef {{map: InstanceType<typeof SourceMap>, dir: string}} Mapping
 */

/** @type {{root: string, trace: boolean, mostVisits: number, rules: Rule[]}} */
const settings = JSON.parse(readFileSync(path.join(__dirname, 'settings.json'), 'utf8'));
const log = openSync(path.join(__dirname, 'log'), 'a');
// A test may fake these.
const { stringify } = JSON;
const clock = performance.now.bind(performance);
const origin = performance.timeOrigin;

/** @param {string} name */
const asPath = (name) => (name.startsWith('file://') ? fileURLToPath(name) : name);

/** @param {string} file */
const isOwn = (file) => file.startsWith(settings.root + '/') && !file.includes('/node_modules/');

/** @type {Map<string, Mapping | undefined>} */
const mappings = new Map();

/**
 * Turning on Node's own source maps would change what a failure prints.
 * @param {string} file
 * @returns {Mapping | undefined}
 */
function readMapping(file) {
  const dir = path.dirname(file);
  try {
    const known = findSourceMap(file);
    if (known) return { map: known, dir };
    const url = /^\/\/# sourceMappingURL=(\S+)\s*$/m.exec(readFileSync(file, 'utf8'))?.[1];
    if (!url) return undefined;
    const inline = url.startsWith('data:');
    const beside = path.resolve(dir, inline ? path.basename(file) : decodeURIComponent(url));
    const payload = JSON.parse(inline ? Buffer.from(url.slice(url.indexOf(',') + 1), 'base64').toString() : readFileSync(beside, 'utf8'));
    return { map: new SourceMap(payload), dir: path.resolve(path.dirname(beside), payload.sourceRoot ?? '') };
  } catch {
    return undefined; // the file's own lines will do
  }
}

/**
 * @param {NodeJS.CallSite} site
 * @returns {Line | undefined}
 */
function lineOf(site) {
  let file = asPath(site.getFileName() ?? '');
  let line = site.getLineNumber() ?? 0;
  if (!isOwn(file)) return undefined;
  if (!mappings.has(file)) mappings.set(file, readMapping(file));
  const mapping = mappings.get(file);
  const entry = mapping?.map.findEntry(line - 1, (site.getColumnNumber() ?? 1) - 1);
  if (mapping && entry && 'originalSource' in entry) {
    const original = path.resolve(mapping.dir, asPath(entry.originalSource));
    if (existsSync(original)) [file, line] = [original, entry.originalLine + 1];
  }
  return isOwn(file) ? { file: file.slice(settings.root.length + 1), line } : undefined;
}

/** @returns {Line | undefined} the user's innermost line on the stack */
function caller() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  /** @type {{stack?: NodeJS.CallSite[]}} */
  const holder = {};
  Error.prepareStackTrace = (_, sites) => sites;
  Error.stackTraceLimit = 40;
  Error.captureStackTrace(holder);
  const sites = holder.stack;
  Error.prepareStackTrace = prepareStackTrace;
  Error.stackTraceLimit = stackTraceLimit;
  for (const site of Array.isArray(sites) ? sites : []) {
    const line = lineOf(site);
    if (line) return line;
  }
  return undefined;
}

/** @param {Line & {part: Part}} place */
const keyOf = (place) => `${place.file}:${place.line}:${place.part}`;

/** @type {Map<string, number>} */
const counts = new Map();
let operations = 0;

/** @returns {number} what stands for a thread in a trace */
const newOperation = () => ++operations * 1000 + threadId;

/**
 * @param {Line} line
 * @param {Part} part
 * @param {number} operation
 * @returns {Arrival}
 */
function count(line, part, operation) {
  const nth = (counts.get(keyOf({ ...line, part })) ?? 0) + 1;
  counts.set(keyOf({ ...line, part }), nth);
  return { ...line, part, nth, operation };
}

let spent = 0;
let heldUntil = 0;

/**
 * Holds that overlap count once against the allowance.
 * @param {Rule} rule
 * @returns {number} milliseconds
 */
function grant(rule) {
  const booked = Math.max(0, heldUntil - clock());
  const granted = Math.max(0, Math.min(rule.ms, booked + rule.allowance - spent));
  if (granted > booked) [spent, heldUntil] = [spent + granted - booked, clock() + granted];
  return granted;
}

/**
 * Runs a function as the callback of real I/O. From a timer, its own timers could overtake its setImmediate.
 * @param {() => void} go
 */
const asIO = (go) => access('/', () => go());

/** @type {Set<Rule>} those whose until has run */
const released = new Set();

/**
 * Calls go at once, or when the visit's hold ends.
 * @param {Arrival} visit
 * @param {() => void} go
 * @param {boolean} [blocks] the whole thread waits, so that no order changes
 */
function arrive(visit, go, blocks = false) {
  const key = keyOf(visit);
  const fired = settings.rules
    .filter((rule) => keyOf(rule) === key && rule.from <= visit.nth && visit.nth <= rule.to && !released.has(rule))
    .map((rule) => ({ rule, ms: grant(rule) }))
    .filter(({ ms }) => ms > 0);
  const held = Math.max(0, ...fired.map(({ ms }) => ms));
  const isPolled = fired.some(({ rule }) => rule.until);
  const start = clock();
  if (held > 0 || (settings.trace && visit.nth <= settings.mostVisits + 1)) {
    writeSync(log, stringify({ ...visit, process: process.pid, at: origin + start, held, holds: fired.map(({ rule }) => rule.hold) }) + '\n');
  }
  const pass = () => {
    for (const r of settings.rules) if (r.until && keyOf(r.until) === key && r.until.nth === visit.nth) released.add(r);
    go();
  };
  const wait = () => {
    if (fired.every(({ rule, ms }) => released.has(rule) || clock() >= start + ms)) asIO(pass);
    else setTimeout(wait, isPolled ? 1 : start + held - clock());
  };
  if (held > 0 && (!blocks || (isPolled && visit.part === ''))) return wait();
  if (held > 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, held);
  pass();
}

/** A Lane keeps the events of one stream or emitter in their order. */
class Lane {
  /** @type {{visit?: Arrival, deliver: () => void}[]} */
  #queue = [];
  #busy = false;
  #operation = newOperation();

  /**
   * @param {Line | undefined} line undefined for an event that only keeps its place
   * @param {Part} part
   * @param {() => void} deliver
   */
  send(line, part, deliver) {
    this.#queue.push({ visit: line && count(line, part, this.#operation), deliver });
    if (!this.#busy) this.#next();
  }

  #next() {
    const { visit, deliver } = this.#queue.splice(0, 1)[0];
    const go = () => {
      if ((this.#busy = this.#queue.length > 0)) asIO(() => this.#next());
      deliver();
    };
    this.#busy = true;
    if (visit) arrive(visit, go);
    else go();
  }
}

module.exports = { Lane, arrive, asIO, caller, count, newOperation };
