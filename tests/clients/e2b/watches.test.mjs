import assert from 'node:assert/strict';
import test, { after } from 'node:test';

import { isLatest, sandboxFor, sdk, waitFor } from './sdk.mjs';

const sandbox = await sdk.Sandbox.create();
after(() => sandbox.kill());
const { files } = sandbox;
const sh = (command) => sandbox.commands.run(command);

/** Watches a directory, which is made first, until the test ends. */
async function watch(t, path, options = {}, owner = sandbox) {
    const events = [];
    const exit = Promise.withResolvers();
    await owner.files.makeDir(path, { user: options.user });
    const handle = await owner.files.watchDir(path, (event) => events.push(event),
        { onExit: exit.resolve, ...options });
    t.after(() => handle.stop());
    const lines = () => events.map(({ type, name }) => `${type} ${name}`);
    const until = async (line) => {
        await waitFor(() => lines().includes(line), line);
        return lines();
    };
    return { handle, events, lines, until, exit: exit.promise };
}

test('a command gives each type of event', async (t) => {
    const { until, events } = await watch(t, 'types');
    await sh('cd types; echo x > a; chmod 600 a; mv a b; ' +
        'mv b /tmp/out; mv /tmp/out c; rm c; mkdir d');
    assert.deepEqual(await until('create d'), ['create a', 'write a', 'chmod a', 'rename a',
        'create b', 'rename b', 'create c', 'remove c', 'create d']);
    assert.ok(events.every((event) => event.entry === undefined));
});

test('file calls give the events that they give on E2B', async (t) => {
    const { until } = await watch(t, 'calls');
    await files.write('calls/a', 'new');
    await files.rename('calls/a', 'calls/b');
    await files.write('calls/b', 'again', { gzip: true });
    await files.remove('calls/b');
    await files.makeDir('calls/d');
    assert.deepEqual(await until('create d'), ['create a', 'chmod a', 'write a', 'rename a',
        'create b', 'write b', 'remove b', 'create d']);
});

test('only a recursive watch sees beneath, and into new directories', async (t) => {
    await files.makeDir('deep/old');
    const flat = await watch(t, 'deep');
    const whole = await watch(t, 'deep', { recursive: true, allowNetworkMounts: true });
    await files.write('deep/old/a', 'x');
    await files.write('deep/new/er/ü "b"', 'x');
    await whole.until('write old/a');
    await whole.until('write new/er/ü "b"');
    await files.makeDir('deep/end');
    assert.deepEqual(await flat.until('create end'), ['create new', 'create end']);
});

test('an event has its entry while the file is there', async (t) => {
    const { until, events } = await watch(t, 'entries', { includeEntry: true });
    await files.write('entries/a', '12345', { metadata: { key: 'value' } });
    await until('write a');
    assert.deepEqual(events.at(-1).entry, await files.getInfo('entries/a'));
    assert.deepEqual(events.at(-1).entry.metadata, { key: 'value' });
    await files.remove('entries/a');
    await until('remove a');
    assert.equal(events.at(-1).entry, undefined);
});

test('a watch follows a symlink, and starts at the home of its user', async (t) => {
    await sh('mkdir real; ln -s real link');
    const linked = await watch(t, 'link', { includeEntry: true });
    const roots = await watch(t, 'own', { user: 'root' });
    await files.write([{ path: 'real/a', data: 'x' }, { path: '/root/own/b', data: 'x' }]);
    await linked.until('write a');
    assert.equal(linked.events.at(-1).entry.path, '/home/user/link/a');
    await roots.until('write b');
});

test('a watch needs a directory and a user', async () => {
    await files.write('file', '');
    await assert.rejects(files.watchDir('missing', () => {}), sdk.FileNotFoundError);
    await assert.rejects(files.watchDir('file', () => {}), sdk.InvalidArgumentError);
    await assert.rejects(files.watchDir('.', () => {}, { user: 'no-such-user' }),
        sdk.AuthenticationError);
});

test('a watch that is stopped leaves the others', async (t) => {
    const stopped = await watch(t, 'stop');
    const lasting = await watch(t, 'stop', { timeoutMs: 0 });
    await stopped.handle.stop();
    const error = await stopped.exit;
    if (isLatest) assert.equal(error, undefined);
    await files.makeDir('stop/d');
    await lasting.until('create d');
    assert.deepEqual(stopped.lines(), []);
});

test('a watch ends at its timeout', async (t) => {
    const { exit } = await watch(t, 'timeout', { timeoutMs: 1500 });
    assert.ok(await exit instanceof sdk.TimeoutError);
});

test('a watch ends with its directory', async (t) => {
    const { exit, lines } = await watch(t, 'doomed');
    await files.remove('doomed');
    assert.equal(await exit, undefined);
    assert.deepEqual(lines(), ['remove .']);
});

test('a watch fails when its sandbox is killed', async (t) => {
    const other = await sandboxFor(t);
    const { exit } = await watch(t, 'd', {}, other);
    await other.kill();
    const error = await exit;
    assert.ok(error instanceof (isLatest ? sdk.SandboxNotRunningError : sdk.TimeoutError), error);
});
