// The steps of publishing that run nothing of the tool or of its packages.
// src/core/tools/sandbox.h describes the job and the answer.
'use strict';

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const { createRequire, isBuiltin } = require('node:module');
const process = require('node:process');
const vm = require('node:vm');

const MAX_FINDINGS = 50;
const MAX_TEXT = 4000;

// Node has no parser to lend, so this tells code from text well enough for a report. A slash begins
// a regular expression only where no value has just ended.
const TEXTS = new RegExp(
    [
        /\/\/.*|\/\*[^]*?\*\//,
        /"(?:\\[^]|[^"\\\n])*"|'(?:\\[^]|[^'\\\n])*'|`(?:\\[^]|[^`\\])*`/,
        /\/(?<=(?:[(,=:[!&|?{;>]|\breturn) {0,4}\/)(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\n[])+\//,
    ].map((part) => part.source).join('|'),
    'g',
);
const IMPORT = /(?<![\w$.])(?:(?:require|import)\s*(\()|from|import)\s*(['"])([^'"\n]+)\2/g;
const PACKAGE_NAME = /^(@[^/]+\/)?[^/@]+/;

/** @type {[RegExp, string][]} */
const RISKY_CODE = [
    [/(?<![\w$.])(eval|Function)(?=\s*\()/g, 'runs text as code'],
    [/(?<![\w$.])(require|import)(?=\s*\(\s*[^\s'"])/g, 'loads a module by a computed name'],
    [/(?<![\w$.])(fetch|WebSocket)(?=\s*\()/g, 'uses the network'],
    [/\bprocess\.(binding|dlopen)\b/g, 'calls native code'],
    [/\b(rm|rmdir|unlink)(Sync)?(?=\s*\()/g, 'deletes files'],
    [/\bprocess\.env\b/g, "reads the session's variables"],
];
/** @type {[RegExp, string][]} */
const RISKY_MODULES = [
    [/^(node:)?vm$/, 'runs text as code'],
    [/^(node:)?(child_process|cluster)$/, 'starts other programs'],
    [/^(node:)?(net|tls|dgram|dns|https?|http2|axios|undici|node-fetch)$/, 'uses the network'],
];

/** @typedef {{check: string, line?: number, message: string, traceback?: string,
 *             stderr?: string}} Finding */
/** @typedef {{errors?: Finding[], warnings?: Finding[]}} Findings */

/** @type {{step: 'scan' | 'install' | 'imports', directory: string, answer: string, code: string,
 *          requirements: string[]}} */
const job = JSON.parse(fs.readFileSync(0, 'utf8'));
const code = job.code.replace(/^\ufeff/, '').replace(/^#!/, '//');
// The code with its comments and the insides of its strings blanked, and all else in its place.
const bare = code.replace(TEXTS, (text) =>
    text[0] === '/' ? text.replace(/./g, ' ') : text[0] + text.slice(1).replace(/./g, ' '),
);

/** @param {number} offset */
function lineAt(offset) {
    return code.slice(0, offset).split('\n').length;
}

/** @param {string} text */
function cut(text) {
    return text.slice(-MAX_TEXT).replace(/\p{Surrogate}/gu, '\ufffd');
}

/** One that is a call in a block may be meant to fail, or never be reached. */
function findImports() {
    return [...code.matchAll(IMPORT)]
        .filter((match) => bare[match.index] !== ' ')
        .map((match) => {
            const before = bare.slice(0, match.index);
            const optional = Boolean(match[1]) && isGuarded(before);
            return { name: cut(match[3]), line: lineAt(match.index), optional };
        });
}

/** @param {string} before All the code up to a place, which may be in a `try` or an `if`. */
function isGuarded(before) {
    const open = [];
    for (const [brace] of before.matchAll(/\b(?:try|else|(?:if|catch)\b[^{};]*)\s*\{|[{}]/g)) {
        if (brace === '}') {
            open.pop();
        } else {
            open.push(brace);
        }
    }
    return open.some((brace) => brace !== '{');
}

/** @param {string} extension @returns {Finding | undefined} */
function checkSyntax(extension) {
    const path = `${job.directory}/tool.${extension}`;
    fs.writeFileSync(path, code);
    const { status, stderr } = spawnSync(process.execPath, ['--check', path], { encoding: 'utf8' });
    fs.rmSync(path);
    return status === 0 ? undefined : {
        check: 'syntax',
        line: Number(/\/tool\.[cm]js:(\d+)/.exec(stderr)?.[1]) || undefined,
        message: cut(/^\w*Error: .*/m.exec(stderr)?.[0] ?? 'Node cannot parse the code'),
        traceback: cut(stderr.replace(/\n\s+at [^]*/, '')),
    };
}

/** Code that is neither kind is described as the kind that it looks like. */
function findSyntaxError() {
    // To Node it is three template strings.
    if (/^\s*```/.test(code)) {
        return { check: 'syntax', line: 1, message: 'Send the code without its Markdown fence' };
    }
    try {
        vm.compileFunction(code, ['exports', 'require', 'module']);
        return undefined;
    } catch {
        const asModule = checkSyntax('mjs');
        const isModule = /^\s*(import\b(?!\s*\()|export\b)|\bawait\b/m.test(bare);
        return asModule && !isModule ? checkSyntax('cjs') ?? asModule : asModule;
    }
}

/** @returns {Findings} */
function scan() {
    const error = findSyntaxError();
    if (error) {
        return { errors: [error] };
    }
    const inCode = RISKY_CODE.flatMap(([pattern, risk]) =>
        [...bare.matchAll(pattern)].map((use) => ({ name: use[0], line: lineAt(use.index), risk })),
    );
    const inModules = findImports().flatMap(({ name, line }) =>
        RISKY_MODULES.filter(([known]) => known.test(name))
            .map(([, risk]) => ({ name, line, risk })),
    );
    const warnings = [...inCode, ...inModules]
        .sort((one, other) => one.line - other.line)
        .map(({ name, line, risk }) => ({ check: 'risks', line, message: `${name} ${risk}` }));
    return { warnings };
}

/**
 * Without scripts, and without git, for whose packages npm would run them all the same.
 * @returns {Findings}
 */
function install() {
    const dependencies = Object.fromEntries(job.requirements.map((requirement) => {
        const name = PACKAGE_NAME.exec(requirement)?.[0] ?? '';
        return [name, requirement.slice(name.length + 1) || '*'];
    }));
    fs.writeFileSync(`${job.directory}/package.json`, JSON.stringify({ dependencies }));
    const cache = `${job.directory}/cache`;
    // npm finds nothing in a cache that it cannot write to, as one that a template mounts.
    const vendored = process.env.npm_config_cache ?? process.env.NPM_CONFIG_CACHE;
    if (vendored && fs.existsSync(vendored)) {
        fs.cpSync(vendored, cache, { recursive: true, dereference: true });
    }
    const npm = spawnSync(
        'npm',
        ['install', '--ignore-scripts', '--git=false', '--no-audit', '--no-fund',
            '--no-update-notifier', '--fetch-retries=0', '--loglevel=error', `--cache=${cache}`],
        { cwd: job.directory, encoding: 'utf8' },
    );
    fs.rmSync(cache, { recursive: true, force: true });
    const message = 'npm could not install the requirements. Each must come from a place that ' +
        "the tool's network or template gives it";
    const stderr = cut(npm.error?.message ?? npm.stderr);
    return { errors: npm.status === 0 ? [] : [{ check: 'requirements', message, stderr }] };
}

/**
 * require.resolve() would miss a package that is only for `import`.
 * @param {string} name
 */
function isInstalled(name) {
    const places = createRequire(`${job.directory}/tool.cjs`).resolve.paths(name) ?? [];
    const top = PACKAGE_NAME.exec(name)?.[0];
    return isBuiltin(name) || (name[0] === '/' ? fs.existsSync(name)
        : name[0] !== '.' && places.some((place) => fs.existsSync(`${place}/${top}`)));
}

/** @returns {Findings} */
function imports() {
    const missing = findImports().filter(({ name }) => !isInstalled(name));
    /** @param {boolean} wanted */
    const describe = (wanted) => missing.filter(({ optional }) => optional === wanted)
        .map(({ name, line }) => ({
            check: 'imports',
            line,
            message: name[0] === '.' ? 'a tool is one file, so it can have no relative import'
                : `the module "${name}" is not installed. Add its package to "requirements", ` +
                  'or do without it',
        }));
    return { errors: describe(false), warnings: describe(true) };
}

fs.mkdirSync(job.directory, { recursive: true });
const { errors = [], warnings = [] } = { scan, install, imports }[job.step]();
if (warnings.length > MAX_FINDINGS) {
    const rest = warnings.splice(MAX_FINDINGS - 1);
    warnings.push({ ...rest[0], message: `${rest.length} more from here on` });
}
fs.writeFileSync(job.answer, JSON.stringify({ errors: errors.slice(0, MAX_FINDINGS), warnings }));
