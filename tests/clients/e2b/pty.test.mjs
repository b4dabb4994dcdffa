import assert from 'node:assert/strict';
import test, { after } from 'node:test';

import { watchMethods } from './coverage.mjs';
import { isLatest, sdk, waitFor } from './sdk.mjs';

const sandbox = await sdk.Sandbox.create();
after(() => sandbox.kill());
const { pty, commands } = sandbox;
const checkCoverage = watchMethods([pty]);
const type = (pid, text) => pty.sendInput(pid, Buffer.from(text));

function newScreen() {
    const pieces = [];
    return {
        onData: (bytes) => {
            pieces.push(bytes);
        },
        bytes: () => Buffer.concat(pieces),
        shows: (text) => waitFor(() => Buffer.concat(pieces).includes(text), text),
    };
}

async function open(options) {
    const screen = newScreen();
    const handle = await pty.create({ cols: 100, rows: 30, onData: screen.onData, ...options });
    return { ...screen, handle, pid: handle.pid };
}

test('a shell has its size, user, directory and variables', async () => {
    const { pid, shows, handle } = await open({ user: 'root', cwd: '/tmp', envs: { A: 'b' } });
    await type(pid, 'echo "<$(stty size) $(whoami) $PWD $A $TERM $$>"; exit\n');
    assert.equal((await handle.wait()).exitCode, 0);
    await shows(`<30 100 root /tmp b xterm-256color ${pid}>\r\n`);
});

test('its exit code is told', async () => {
    const { pid, handle } = await open();
    await type(pid, 'exit 7\n');
    await assert.rejects(handle.wait(), { name: 'CommandExitError', exitCode: 7 });
});

test('it can be resized', async () => {
    const { pid, shows } = await open();
    await pty.resize(pid, { cols: 132, rows: 50 });
    await type(pid, 'stty size\n');
    await shows('50 132');
    await assert.rejects(pty.resize(pid, { cols: 5000, rows: 1 }), {
        name: 'InvalidArgumentError',
        message: /cols/,
    });
    await pty.kill(pid);
});

test('Ctrl-C ends the job and keeps the shell', async () => {
    const { pid, shows, handle } = await open();
    await type(pid, "sh -c 'echo $((6 * 7))nd; exec sleep 600'\n");
    await shows('42nd');
    await type(pid, '\x03');
    await shows('^C');
    await type(pid, 'exit\n');
    await assert.rejects(handle.wait(), { exitCode: 130 });
});

test('any byte comes out as it is', async () => {
    const { pid, bytes, handle } = await open();
    await type(pid, "printf '\\377\\000\\376'; exit\n");
    await handle.wait();
    assert.ok(bytes().includes(Buffer.from([255, 0, 254])));
});

test('it is listed, outlives its client, and is killed once', async () => {
    const { pid, handle } = await open();
    await handle.disconnect();
    assert.deepEqual((await commands.list()).find((process) => process.pid === pid).args, [
        '-i',
        '-l',
    ]);
    const screen = newScreen();
    const again = await pty.connect(pid, screen);
    await type(pid, 'echo $((6 * 7))nd\n');
    await screen.shows('42nd');
    assert.equal(await pty.kill(pid), true);
    await assert.rejects(again.wait(), { exitCode: -1 });
    assert.equal(await pty.kill(pid), false);
});

test('its timeout ends it', async () => {
    await assert.rejects(
        async () => (await open({ timeoutMs: 500 })).handle.wait(),
        sdk.TimeoutError,
    );
    await waitFor(async () => !(await commands.list()).length, 'the shell to be killed');
});

test('a PTY and a pipe are not taken for each other', async () => {
    const { pid } = await open();
    const piped = await commands.run('cat', { background: true, stdin: true });
    await assert.rejects(commands.sendStdin(pid, 'x'), /has a PTY/);
    await assert.rejects(commands.closeStdin(pid), /Ctrl-D/);
    await assert.rejects(type(piped.pid, 'x'), /has no PTY/);
    await assert.rejects(pty.resize(piped.pid, { cols: 1, rows: 1 }), /no terminal/);
    await Promise.all([pty.kill(pid), piped.kill()]);
});

test('what is not there is not found', async () => {
    await assert.rejects(type(999999, 'x'), sdk.NotFoundError);
    await assert.rejects(pty.resize(999999, { cols: 1, rows: 1 }), sdk.NotFoundError);
    await assert.rejects(pty.connect(999999, newScreen()), sdk.NotFoundError);
    await assert.rejects(open({ cwd: '/nowhere' }), sdk.InvalidArgumentError);
});

if (isLatest) {
    test('keys can be streamed', async () => {
        const { pid, shows, handle } = await open();
        const keys = pty.streamInput(pid);
        for (const key of 'echo $((6 * 7))nd\n') await keys.send(key);
        await shows('42nd');
        await keys.send('exit\n');
        await keys.close();
        await handle.wait();
    });
}

test('every method was called', checkCoverage);
