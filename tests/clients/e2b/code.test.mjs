import assert from 'node:assert/strict';
import test, { after } from 'node:test';

import { NotFoundError, Sandbox, TimeoutError } from '@e2b/code-interpreter';

import { watchMethods } from './coverage.mjs';
import { sandboxFor, waitFor } from './sdk.mjs';

const sandbox = await Sandbox.create({ envs: { SHARED: 'sandbox' } });
after(() => sandbox.kill());
const checkCoverage = watchMethods([sandbox], ['handleRequestError']);
const run = (code, options) => sandbox.runCode(code, options);
const text = async (code, options) => (await run(code, options)).text;
const ids = async () => (await sandbox.listCodeContexts()).map(({ id }) => id);

test('the default context is there before its first cell', async () => {
    const contexts = await sandbox.listCodeContexts();
    assert.deepEqual(contexts, [{ id: 'python', language: 'python', cwd: '/home/user' }]);
    await sandbox.restartCodeContext(contexts[0]);
    assert.equal(await text('1', { context: contexts[0] }), '1');
});

test('state is kept, cells are counted, and the last expression is the main result', async () => {
    const first = await run('x = 6');
    const second = await run('x * 7');
    assert.deepEqual(first.results, []);
    assert.deepEqual(
        [second.text, second.results[0].isMainResult, second.error],
        ['42', true, undefined],
    );
    assert.equal(second.executionCount, first.executionCount + 1);
    assert.equal(await text('"no quotes"'), 'no quotes');
});

test('output is in the logs, and comes while the cell runs', async () => {
    const code =
        'import os, sys, time\nprint("é", 1)\nprint(2, file=sys.stderr)\n' +
        'while not os.path.exists("/tmp/go"): time.sleep(0.01)';
    const seen = [];
    const running = run(code, {
        onStdout: (line) => seen.push(line),
        onStderr: (line) => seen.push(line),
    });
    await waitFor(() => seen.some(({ error }) => error), 'the output');
    await sandbox.commands.run('touch /tmp/go');
    const { logs } = await running;
    assert.deepEqual([logs.stdout.join(''), logs.stderr.join('')], ['é 1\n', '2\n']);
    assert.ok(Math.abs(seen[0].timestamp / 1e6 - Date.now()) < 600000);
});

test('much output arrives whole', async () => {
    assert.ok(
        (await run('print("é☃" * 700000)')).logs.stdout.join('') === `${'é☃'.repeat(700000)}\n`,
    );
});

test('an exception is an error, and the state is kept', async () => {
    let told;
    const { error } = await run('kept = 1\n1 / 0', {
        onError: (given) => {
            told = given;
        },
    });
    assert.deepEqual(
        [error.name, error.value, told],
        ['ZeroDivisionError', 'division by zero', error],
    );
    assert.match(error.traceback, /1 \/ 0/);
    assert.equal(await text('kept'), '1');
});

test('each rich type has its field', async () => {
    const bundle = {
        'text/plain': 't',
        'text/html': 'h',
        'text/markdown': 'm',
        'image/svg+xml': 's',
        'image/png': 'cA==',
        'image/jpeg': 'ag==',
        'application/pdf': 'ZA==',
        'text/latex': 'l',
        'application/json': { a: 1 },
        'application/javascript': 'j',
        'x/other': 'o',
    };
    const told = [];
    const { results } = await run(`display(${JSON.stringify(bundle)}, raw=True); 2`, {
        onResult: (one) => told.push(one),
    });
    assert.deepEqual(results[0].raw, {
        text: 't',
        html: 'h',
        markdown: 'm',
        svg: 's',
        png: 'cA==',
        jpeg: 'ag==',
        pdf: 'ZA==',
        latex: 'l',
        json: { a: 1 },
        javascript: 'j',
        extra: { 'x/other': 'o' },
    });
    assert.deepEqual(
        told.map(({ isMainResult }) => isMainResult),
        [false, true],
    );
});

test('large and small displays keep their order', async () => {
    const { results } = await run(
        'for i in range(30): display(f"{i}:" + "x" * (i % 3 * 60000))\n"end"',
    );
    assert.deepEqual(
        results.map((result) => result.text.split(':')[0]),
        [...Array(30).keys(), 'end'].map(String),
    );
});

test('a figure is a PNG', async () => {
    const { results } = await run(
        'import matplotlib.pyplot as plt\nplt.plot([1, 4, 9])\nplt.show()',
    );
    assert.equal(Buffer.from(results[0].png, 'base64').toString('latin1', 1, 4), 'PNG');
});

test('variables are for one cell', async () => {
    const code = 'import os; os.getenv("SHARED") + " " + os.getenv("OWN", "none")';
    assert.equal(await text(code, { envs: { SHARED: 'cell', OWN: "it's" } }), "cell it's");
    assert.equal(await text(code), 'sandbox none');
});

test('JavaScript and bash have contexts of their own', async () => {
    await run('const x = await Promise.resolve(5)', { language: 'js' });
    assert.equal(await text('x + 1', { language: 'JavaScript' }), '6');
    assert.equal((await run('null.x', { language: 'javascript' })).error.name, 'TypeError');
    await run('x=7', { language: 'bash' });
    const { logs, error } = await run('echo $x; (exit 3)', { language: 'bash' });
    assert.deepEqual([logs.stdout, error.value], [['7\n'], '3']);
});

test('another language is refused', async () => {
    for (const language of ['r', 'java', 'typescript']) {
        await assert.rejects(run('1', { language }), {
            name: 'SandboxError',
            message: /400.*has no language/,
        });
        await assert.rejects(sandbox.createCodeContext({ language }), /has no language/);
    }
});

test('a context has its own state, and a directory that outlasts a restart', async () => {
    const context = await sandbox.createCodeContext({ cwd: '/tmp' });
    assert.deepEqual(context, { id: context.id, language: 'python', cwd: '/tmp' });
    assert.deepEqual((await sandbox.listCodeContexts()).at(-1), context);
    const code = 'import os; f"{os.getcwd()} {\'own\' in dir()}"';
    const first = await run(code, { context });
    assert.deepEqual([first.text, first.executionCount, first.logs.stderr], ['/tmp False', 1, []]);
    await run('own = 1; os.chdir("/")', { context });
    assert.deepEqual(
        [await text(code, { context }), await text(code)],
        ['/ True', '/home/user False'],
    );

    await sandbox.restartCodeContext(context);
    const again = await run(code, { context });
    assert.deepEqual([again.text, again.executionCount, again.logs.stderr], ['/tmp False', 1, []]);

    await sandbox.removeCodeContext(context);
    assert.ok(!(await ids()).includes(context.id));
    await assert.rejects(run('1', { context }), NotFoundError);
    await assert.rejects(sandbox.restartCodeContext(context.id), NotFoundError);
    await assert.rejects(sandbox.removeCodeContext(context.id), NotFoundError);
});

test('a context of each language starts in its directory', async () => {
    for (const [language, code] of [
        ['js', 'console.log(process.cwd())'],
        ['bash', 'pwd'],
    ]) {
        const context = await sandbox.createCodeContext({ language, cwd: '/usr' });
        assert.deepEqual((await run(code, { context })).logs.stdout, ['/usr\n']);
    }
});

test('a context that cannot start is not made', async () => {
    const before = await ids();
    await assert.rejects(sandbox.createCodeContext({ cwd: '/nowhere' }), /400.*nowhere/);
    assert.deepEqual(await ids(), before);
});

test('a timeout interrupts the cell and keeps the state', async () => {
    await run('import time; kept = 2');
    await assert.rejects(run('time.sleep(600)', { timeoutMs: 300 }), TimeoutError);
    assert.equal(await text('kept'), '2');
});

test('an interpreter that dies is an error, and the next cell has a new one', async () => {
    const context = await sandbox.createCodeContext();
    assert.equal(
        (await run('import os; os._exit(1)', { context })).error.name,
        'ContextRestarting',
    );
    assert.equal(await text('3', { context }), '3');
});

test('a cell learns that its sandbox was killed', async (t) => {
    const other = await sandboxFor(t, {}, Sandbox);
    let killed;
    const onStdout = () => {
        killed ??= other.kill();
    };
    await assert.rejects(
        other.runCode('import time; print(1); time.sleep(600)', { onStdout }),
        TimeoutError,
    );
    await killed;
    await assert.rejects(other.runCode('1'), TimeoutError);
    await assert.rejects(other.listCodeContexts(), TimeoutError);
});

test('every method was called', checkCoverage);
