import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import test, { after } from 'node:test';

import { watchMethods } from './coverage.mjs';
import { isLatest, sandboxFor, sdk, waitFor } from './sdk.mjs';

const sandbox = await sdk.Sandbox.create({ envs: { SHARED: 'sandbox', OVER: 'sandbox' } });
after(() => sandbox.kill());
const { commands } = sandbox;
const output = async (command, options) => (await commands.run(command, options)).stdout;
const background = (command, options) => commands.run(command, { background: true, ...options });
const isListed = async (pid) => (await commands.list()).some((process) => process.pid === pid);
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

const checkCoverage = watchMethods(
    [commands, await background('true')],
    [
        'start',
        'createHandle',
        'appendStdout',
        'appendStderr',
        'flushDecoders',
        'iterateEvents',
        'handleEvents',
    ],
);

test('a command gives its output, and the login shell adds none', async () => {
    const result = await commands.run('echo out; echo err >&2; shopt -q login_shell');
    assert.deepEqual(result, { exitCode: 0, error: undefined, stdout: 'out\n', stderr: 'err\n' });
});

test('a failure has its code and its output', async () => {
    await assert.rejects(commands.run('echo half; echo why >&2; exit 3'), {
        name: 'CommandExitError',
        exitCode: 3,
        error: 'exit status 3',
        stdout: 'half\n',
        stderr: 'why\n',
    });
    await assert.rejects(commands.run('no-such-program'), {
        exitCode: 127,
        stderr: /command not found/,
    });
    await assert.rejects(commands.run('kill -SEGV $$'), {
        exitCode: -1,
        error: 'signal: segmentation fault',
    });
});

test('output comes as it is written', async () => {
    const seen = [];
    const handle = await background('echo 1; read -r; echo 2 >&2', {
        stdin: true,
        onStdout: (text) => seen.push(text),
        onStderr: (text) => seen.push(`!${text}`),
    });
    await waitFor(() => seen.length, 'the first line');
    await handle.sendStdin('\n');
    await handle.wait();
    assert.deepEqual(seen, ['1\n', '!2\n']);
});

test('much output arrives whole, with characters split anywhere', async () => {
    assert.ok((await output('yes é☃ | head -n 600000')) === 'é☃\n'.repeat(600000));
});

test('variables are laid over those of the sandbox, for one command', async () => {
    const command = 'echo $SHARED $OVER $HOME $USER $LOGNAME';
    assert.equal(
        await output(command, { envs: { OVER: 'call' } }),
        'sandbox call /home/user user user\n',
    );
    assert.equal(await output('echo $OVER'), 'sandbox\n');
    await assert.rejects(output('true', { envs: { 'A=B': '' } }), sdk.InvalidArgumentError);
});

test('the directory is from the home of the user', async () => {
    await output('mkdir -p inner');
    for (const [cwd, expected] of [
        [undefined, '/home/user'],
        ['/tmp', '/tmp'],
        ['~', '/home/user'],
        ['inner', '/home/user/inner'],
        ['~/inner', '/home/user/inner'],
    ]) {
        assert.equal(await output('pwd', { cwd }), `${expected}\n`);
    }
    await assert.rejects(output('pwd', { cwd: '/nowhere' }), {
        name: 'InvalidArgumentError',
        message: /nowhere/,
    });
});

test('a user can be chosen', async () => {
    assert.equal(await output('whoami; pwd; echo $HOME', { user: 'root' }), 'root\n/root\n/root\n');
    assert.equal(await output('whoami', { user: 'user' }), 'user\n');
    await assert.rejects(output('true', { user: 'stranger' }), sdk.AuthenticationError);
});

test('a background command is listed, by its pid in the sandbox, until it is killed', async () => {
    const handle = await background('echo $$; sleep 600; true', { cwd: '/tmp', envs: { A: 'b' } });
    assert.deepEqual(
        (await commands.list()).find(({ pid }) => pid === handle.pid),
        {
            pid: handle.pid,
            cmd: '/bin/bash',
            args: ['-l', '-c', 'echo $$; sleep 600; true'],
            envs: { A: 'b' },
            cwd: '/tmp',
        },
    );
    assert.equal(await waitFor(() => handle.stdout, 'the pid'), `${handle.pid}\n`);
    await output(`kill -0 ${handle.pid}`);
    assert.equal(await handle.kill(), true);
    await assert.rejects(handle.wait(), { exitCode: -1, error: 'signal: killed' });
    assert.equal(await isListed(handle.pid), false);
    assert.equal(await commands.kill(handle.pid), false);
    assert.equal(await commands.kill(999999), false);
});

test('a timeout kills the command, in the background too', async () => {
    await assert.rejects(commands.run('sleep 600', { timeoutMs: 500 }), sdk.TimeoutError);
    await waitFor(async () => !(await commands.list()).length, 'the command to be killed');
    const handle = await background('sleep 600', { timeoutMs: 1500 });
    await handle.disconnect();
    await waitFor(async () => !(await isListed(handle.pid)), 'the command to be killed');
});

test('a command outlives its client, and others can connect to it', async () => {
    const first = await background('echo early; read -r word; echo $word', {
        stdin: true,
        timeoutMs: 0,
    });
    await waitFor(() => first.stdout, 'the first line');
    await first.disconnect();
    const handles = [await commands.connect(first.pid), await commands.connect(first.pid)];
    await commands.sendStdin(first.pid, 'late\n');
    for (const handle of handles) assert.equal((await handle.wait()).stdout, 'late\n');
    await assert.rejects(commands.connect(999999), sdk.NotFoundError);
});

test('input is closed unless it is asked for', async () => {
    assert.equal(await output('cat'), '');
    const handle = await background('sleep 600');
    await assert.rejects(commands.sendStdin(handle.pid, 'x'), {
        name: 'SandboxError',
        message: /stdin on/,
    });
    await commands.closeStdin(handle.pid);
    await commands.kill(handle.pid);
    await assert.rejects(commands.sendStdin(999999, 'x'), sdk.NotFoundError);
    await assert.rejects(commands.closeStdin(999999), sdk.NotFoundError);
});

test('any bytes can be sent, and then the end of the input', async () => {
    const bytes = randomBytes(1500000);
    const handle = await background('sha256sum', { stdin: true });
    await handle.sendStdin('');
    await handle.sendStdin(bytes);
    await handle.closeStdin();
    assert.equal((await handle.wait()).stdout, `${sha256(bytes)}  -\n`);
});

if (isLatest) {
    test('input can be streamed', async () => {
        const pieces = Array.from({ length: 60 }, (_, i) => randomBytes(i * i * 30));
        const handle = await background('sha256sum', { stdin: true });
        const input = commands.streamInput(handle.pid);
        for (const piece of pieces) await input.send(piece);
        await input.close();
        await handle.closeStdin();
        assert.equal((await handle.wait()).stdout, `${sha256(Buffer.concat(pieces))}  -\n`);
        await assert.rejects(commands.streamInput(999999).close(), sdk.NotFoundError);
    });
}

test('the end waits for what still writes to the output', async () => {
    const command = '(while kill -0 $$ 2>/dev/null; do sleep 0.01; done; echo late) & echo early';
    assert.equal(await output(command), 'early\nlate\n');
    const pid = await output('sleep 600 >/dev/null 2>&1 & echo $!');
    await output(`kill ${pid}`);
});

test('many commands run at once', async () => {
    const numbers = Array.from({ length: 40 }, (_, i) => `${i}\n`);
    assert.deepEqual(await Promise.all(numbers.map((number) => output(`echo ${number}`))), numbers);
});

test('a command learns that its sandbox was killed', async (t) => {
    const other = await sandboxFor(t);
    const handle = await other.commands.run('sleep 600', { background: true });
    await other.kill();
    await assert.rejects(handle.wait(), isLatest ? sdk.SandboxNotRunningError : sdk.TimeoutError);
    await assert.rejects(
        other.commands.run('true'),
        isLatest ? sdk.SandboxNotRunningError : sdk.SandboxNotFoundError,
    );
});

test('every method was called', checkCoverage);
