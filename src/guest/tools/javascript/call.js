// Loads a tool and calls its run(). src/core/tools/sandbox.h describes the job and the answer.
'use strict';

const fs = require('node:fs');
const { createRequire } = require('node:module');
const process = require('node:process');
const { inspect } = require('node:util');
const vm = require('node:vm');

const MAX_TEXT = 8000;
// A run() that is only declared is handed out by a line after the tool's last.
const DECLARED = 'hutch.run';
const TRAILER = `\n;globalThis[Symbol.for('${DECLARED}')] = typeof run === 'function' && run;\n`;
const OUR_FRAME = /^\s+at .*(\bhutch:|[( ]node:|\[eval\])/;
const LONE_SURROGATE = /\p{Surrogate}/gu;

/** @type {{directory: string, answer: string, code: string, input?: object}} */
const job = JSON.parse(fs.readFileSync(0, 'utf8'));
const { exit } = process;
const { stringify } = JSON;

/** The tool does not keep the rules of tools. */
class ToolError extends Error {
    name = 'ToolError';
}

/** @param {string} text */
function cut(text) {
    const half = MAX_TEXT / 2;
    const kept =
        text.length <= MAX_TEXT ? text : `${text.slice(0, half)}\n[...]\n${text.slice(-half)}`;
    return kept.replace(LONE_SURROGATE, '\ufffd');
}

/**
 * A timer or socket that the tool has left must not hold up the reply.
 * @param {string} answer
 * @param {number} code
 */
function finish(answer, code) {
    fs.writeFileSync(job.answer, answer);
    exit(code);
}

/** @param {unknown} thrown */
function fail(thrown) {
    const error = thrown instanceof Error ? thrown : { name: 'Error', message: inspect(thrown) };
    const stack = 'stack' in error && error.stack ? String(error.stack) : error.message;
    const traceback = cut(stack.split('\n').filter((line) => !OUR_FRAME.test(line)).join('\n'));
    const line = Number(/\/tool\.[cm]js:(\d+)/.exec(traceback)?.[1]) || null;
    const [name, message] = [error.name, error.message].map((text) => cut(String(text)));
    process.stderr.write(`${traceback}\n`);
    finish(stringify({ exception: { name, message, traceback, line } }), 1);
}

/** @param {string} code */
function isCommonJs(code) {
    try {
        vm.compileFunction(code.replace(/^#!/, '//'), ['exports', 'require', 'module']);
        return true;
    } catch {
        return false;
    }
}

/** Gives what the tool exports. An ES module may use `require` and `module.exports` too. */
async function load() {
    const code = job.code.replace(/^\ufeff/, '');
    const path = `${job.directory}/tool.${isCommonJs(code) ? 'cjs' : 'mjs'}`;
    const own = { exports: {} };
    const requireForTool = createRequire(path);
    fs.writeFileSync(path, code + TRAILER);
    if (path.endsWith('.cjs')) {
        return [requireForTool(path)];
    }
    Object.assign(globalThis, { require: requireForTool, module: own, exports: own.exports });
    Object.assign(globalThis, { __dirname: job.directory, __filename: path });
    return [{ ...(await import(path)) }, own.exports];
}

/** @param {any[]} exported */
function findRun(exported) {
    const holders = exported.flatMap((value) => [value, value?.default]);
    const holder = holders.find((value) => typeof value?.run === 'function');
    const run =
        holder?.run.bind(holder) ||
        Reflect.get(globalThis, Symbol.for(DECLARED)) ||
        holders.find((value) => typeof value === 'function');
    if (!run) {
        throw new ToolError('the code must define or export run(input) at its top level');
    }
    return run;
}

/**
 * JSON.stringify() would turn these into null or {} without a word.
 * @param {string} _key
 * @param {unknown} value
 */
function refuseLoss(_key, value) {
    if (typeof value === 'number' && !Number.isFinite(value)) {
        throw new TypeError(`it holds ${value}`);
    }
    if (value instanceof Map || value instanceof Set || value instanceof Promise) {
        throw new TypeError(`it holds a ${value.constructor.name}`);
    }
    return value;
}

async function main() {
    fs.mkdirSync(job.directory, { recursive: true });
    process.env.PATH = `${job.directory}/node_modules/.bin:${process.env.PATH}`;
    // Or else the tool's own children and workers would run this file.
    process.execArgv = [];
    process.argv.length = 1;
    // What is still queued for a pipe is lost at the exit.
    for (const stream of [process.stdout, process.stderr]) {
        Reflect.get(stream, '_handle')?.setBlocking?.(true);
    }
    const run = findRun(await load());
    const output = job.input ? await run(job.input) : null;
    try {
        return `{"output":${stringify(output, refuseLoss) ?? null}}`;
    } catch (error) {
        throw new ToolError(`what run() returned is not JSON: ${Object(error).message}`);
    }
}

process.on('uncaughtException', fail);
process.on('beforeExit', () => fail(new ToolError('run() gave a promise that never settles')));
main().then((answer) => finish(answer, 0), fail);
