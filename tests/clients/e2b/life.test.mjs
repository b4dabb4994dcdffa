import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import test from 'node:test';

import { watchMethods } from './coverage.mjs';
import { isLatest, sandboxFor, sdk, waitFor } from './sdk.mjs';

const { Sandbox } = sdk;
const output = async (sandbox, command) => (await sandbox.commands.run(command)).stdout;
const stateOf = async (sandbox) => (await sandbox.getInfo()).state;
const isAlive = async (sandbox, pid) =>
    (await output(sandbox, `kill -0 ${pid} && echo yes; true`)) !== '';
const sleeper = async (sandbox) =>
    Number(await output(sandbox, 'sleep 12345 >/dev/null 2>&1 & echo $!'));
const isSleeping = async (sandbox) =>
    (await output(sandbox, 'cat /proc/[0-9]*/comm; true')).includes('sleep');
const withoutMemory = isLatest ? { mode: 'filesystem' } : { keepMemory: false };

/** Checks that the timeout is `seconds` from the moment at which `change` was made. */
async function assertTimeout(seconds, change) {
    const before = Date.now();
    const sandbox = await change();
    const startMs = (await sandbox.getInfo()).endAt - seconds * 1000;
    assert.ok(before <= startMs && startMs <= Date.now(), `${startMs - before} ms after the call`);
    return sandbox;
}

async function pagesOf(paginator, field) {
    const pages = [];
    while (paginator.hasNext) pages.push((await paginator.nextItems()).map((item) => item[field]));
    return pages;
}

/** Node.js does not resolve the names under localhost, so this goes to the daemon's address. */
function visit(host, headers = {}) {
    return new Promise((resolve, reject) => {
        const options = { headers: { host, ...headers }, agent: false };
        http.get(`${process.env.E2B_API_URL}/page.txt`, options, async (response) => {
            resolve([response.statusCode, await text(response)]);
        }).on('error', reject);
    });
}

async function serve(sandbox) {
    await sandbox.files.write('page.txt', 'served\n');
    await sandbox.commands.run('/usr/bin/python3 -m http.server -b 127.0.0.1 >/dev/null 2>&1 &');
    const headers = { 'e2b-traffic-access-token': sandbox.trafficAccessToken };
    await waitFor(async () => (await visit(sandbox.getHost(8000), headers))[0] === 200,
        'the server');
}

const first = await Sandbox.create();
await first.kill();
// Stand-ins whose prototypes are the classes, which hold the static methods. The URLs are files'.
const checkCoverage = watchMethods(
    [first, Object.create(Sandbox), Object.create(Object.getPrototypeOf(Sandbox))],
    ['uploadUrl', 'downloadUrl', 'fileUrl']);

test('a new sandbox is described, and knows what it is', async (t) => {
    const before = Date.now();
    const sandbox = await assertTimeout(300, () =>
        sandboxFor(t, { metadata: { 'a b': 'é&=' }, envs: { A: '1' } }));
    const info = await sandbox.getInfo();
    assert.deepEqual(await Sandbox.getFullInfo(sandbox.sandboxId), info);
    assert.ok(before <= info.startedAt && info.startedAt <= Date.now());
    assert.deepEqual(
        [info.sandboxId, info.templateId, info.state, info.metadata, info.cpuCount, info.memoryMB,
            info.lifecycle],
        [sandbox.sandboxId, 'base', 'running', { 'a b': 'é&=' }, 2, 2048,
            { onTimeout: 'kill', autoResume: false }]);
    assert.equal(await output(sandbox,
        'echo $A $E2B_SANDBOX $E2B_SANDBOX_ID $E2B_TEMPLATE_ID $USER $PWD'),
        `1 true ${sandbox.sandboxId} base user /home/user\n`);
});

test('a wrong key, template or user is named', async (t) => {
    await assert.rejects(Sandbox.create({ apiKey: 'e2b_0123' }),
        { name: 'AuthenticationError', message: /E2B_API_KEY/ });
    await assert.rejects(Sandbox.create('absent'), /no template or snapshot "absent"/);
    assert.deepEqual([await sdk.Template.exists('base'), await sdk.Template.exists('absent')],
        [true, false]);
    const sandbox = await sandboxFor(t);
    await assert.rejects(sandbox.commands.run('true', { user: 'nobody-here' }),
        { name: 'AuthenticationError' });
    await assert.rejects(sandbox.files.read('a', { user: 'nobody-here' }),
        { name: 'AuthenticationError' });
});

test('a sandbox is killed once, and is then not found', async () => {
    const sandbox = await Sandbox.create();
    assert.equal(await sandbox.isRunning(), true);
    assert.equal(await sandbox.kill(), true);
    assert.equal(await sandbox.isRunning(), false);
    await assert.rejects(sandbox.commands.run('true'), /not found|not running/);
    await assert.rejects(sandbox.files.read('a'), /not found|not running/);
    for (const id of [sandbox.sandboxId, 'never-made']) {
        assert.equal(await Sandbox.kill(id), false);
        for (const [method, ...rest] of [['connect'], ['getInfo'], ['getMetrics'], ['pause'],
            ['fork'], ['createSnapshot'], ['setTimeout', 1000], ['updateNetwork', {}]]) {
            await assert.rejects(Sandbox[method](id, ...rest), { name: 'SandboxNotFoundError' },
                method);
        }
    }
});

test('setTimeout moves the end either way, and connect only puts it off', async (t) => {
    const sandbox = await assertTimeout(100, () => sandboxFor(t, { timeoutMs: 100000 }));
    await assertTimeout(900, () => Sandbox.connect(sandbox.sandboxId, { timeoutMs: 900000 }));
    const { endAt } = await sandbox.getInfo();
    await sandbox.connect({ timeoutMs: 10000 });
    assert.deepEqual((await sandbox.getInfo()).endAt, endAt);
    await assertTimeout(50, () => sandbox.setTimeout(50000).then(() => sandbox));
    await sleeper(sandbox);
    await sandbox.setTimeout(0);
    await waitFor(async () => !await sandbox.isRunning(), 'the timeout');
    await assert.rejects(sandbox.getInfo(), { name: 'SandboxNotFoundError' });
});

test('a pause keeps the processes until a connect', async (t) => {
    const sandbox = await sandboxFor(t);
    const pid = await sleeper(sandbox);
    assert.deepEqual([await sandbox.pause(), await sandbox.betaPause()], [true, false]);
    assert.equal(await sandbox.isRunning(), false);
    await assert.rejects(sandbox.commands.run('true'), /paused|not running/);
    await assert.rejects(sandbox.setTimeout(1000), { name: 'SandboxNotFoundError' });
    assert.equal(await stateOf(sandbox), 'paused');
    const again = await assertTimeout(70, () =>
        Sandbox.connect(sandbox.sandboxId, { timeoutMs: 70000 }));
    assert.deepEqual([await isAlive(again, pid), await isAlive(sandbox, pid)], [true, true]);
    await sandbox.pause();
    assert.equal(await sandbox.kill(), true);
});

test('a pause without memory, or a resume without it, keeps only the files', async (t) => {
    const sandbox = await sandboxFor(t, { envs: { A: '1' } });
    await sandbox.files.write('kept', 'text');
    const ways = [[withoutMemory, {}], ...isLatest ? [[{}, { onResume: 'reboot' }]] : []];
    for (const [pause, resume] of ways) {
        await sleeper(sandbox);
        await waitFor(() => isSleeping(sandbox), 'the process');
        assert.equal(await sandbox.pause(pause), true);
        assert.equal(await stateOf(sandbox), 'paused');
        await sandbox.connect(resume);
        assert.deepEqual([await output(sandbox, 'cat kept; echo $A'), await isSleeping(sandbox)],
            ['text1\n', false]);
    }
});

test('a timeout can pause, and traffic can then resume', async (t) => {
    for (const autoResume of [false, true]) {
        const sandbox = await sandboxFor(t, { lifecycle: { onTimeout: 'pause', autoResume } });
        const pid = await sleeper(sandbox);
        await sandbox.setTimeout(0);
        await waitFor(async () => await stateOf(sandbox) === 'paused', 'the timeout');
        assert.deepEqual((await sandbox.getInfo()).lifecycle, { onTimeout: 'pause', autoResume });
        await assertTimeout(300, async () => {
            if (!autoResume) {
                assert.equal(await sandbox.isRunning(), false);
                await sandbox.connect();
            }
            assert.equal(await isAlive(sandbox, pid), true);
            return sandbox;
        });
    }
});

test('the list is filtered, ordered and paged', async (t) => {
    const metadata = { 'run &%+é': `${randomUUID()} =&%20+é` };
    const made = [];
    for (const template of ['base', 'default', 'base']) {
        made.push(await sandboxFor(t,
            { template, metadata: { ...metadata, place: `${made.length}` } }));
    }
    await sandboxFor(t);
    const [a, b, c] = made.map((sandbox) => sandbox.sandboxId);
    await made[0].pause();
    await made[1].pause(withoutMemory);
    const list = (query, options) =>
        pagesOf(Sandbox.list({ query: { metadata, ...query }, ...options }), 'sandboxId');
    assert.deepEqual(await list(), [[c, b, a]]);
    assert.deepEqual(await list({}, { limit: 2 }), [[c, b], [a]]);
    assert.deepEqual(await list({}, { limit: 1, order: 'asc' }), [[a], [b], [c]]);
    assert.deepEqual(await list({ state: ['paused'] }), [[b, a]]);
    assert.deepEqual(await list({ state: ['running'] }), [[c]]);
    assert.deepEqual(await list({ state: ['paused', 'running'] }), [[c, b, a]]);
    assert.deepEqual(await list({ template: 'base' }, { limit: 1 }), [[c], [a]]);
    assert.deepEqual(await list({ startedAfter: (await made[1].getInfo()).startedAt }), [[c, b]]);
    assert.deepEqual(await list({ metadata: { ...metadata, place: '1' } }), [[b]]);
    assert.deepEqual(await list({ metadata: { place: 'none' } }), [[]]);
    await made[2].kill();
    assert.deepEqual(await list(), [[b, a]]);
    await assert.rejects(list({}, { nextToken: 'made-up' }), /earlier page/);
});

test('metrics show what is used', async (t) => {
    const sandbox = await sandboxFor(t);
    await sandbox.commands.run('head -c 30M /dev/urandom >large; sync large');
    const samples = await waitFor(async () => {
        const all = await sandbox.getMetrics();
        return all.at(-1).diskUsed >= 30 << 20 && all;
    }, 'a sample with the file');
    const last = samples.at(-1);
    assert.deepEqual([last.cpuCount, last.memTotal, last.diskTotal], [2, 2 ** 31, 2 ** 32]);
    assert.ok(
        last.memUsed > 0 && last.memCache > 0 && last.memUsed + last.memCache < last.memTotal);
    assert.ok(samples.some((sample) => sample.cpuUsedPct > 0 && sample.cpuUsedPct <= 100));
    assert.deepEqual(await sandbox.getMetrics({ start: new Date(Date.now() + 60000) }), []);
    assert.deepEqual(await sandbox.getMetrics({ end: new Date(samples[0].timestamp - 60000) }), []);
});

test('the network is open unless it is closed, and can be changed', async (t) => {
    const rulesOf = async (sandbox) => {
        const { allowInternetAccess, network } = await sandbox.getInfo();
        return [allowInternetAccess, network.allowOut, network.denyOut];
    };
    const sandbox = await sandboxFor(t, { allowInternetAccess: false });
    assert.deepEqual(await rulesOf(sandbox), [false, undefined, [sdk.ALL_TRAFFIC]]);
    await sandbox.updateNetwork(
        { allowOut: ['*.a.test'], denyOut: ({ allTraffic }) => [allTraffic] });
    assert.deepEqual(await rulesOf(sandbox), [false, ['*.a.test'], [sdk.ALL_TRAFFIC]]);
    await assert.rejects(sandbox.updateNetwork({ denyOut: ['11.0.0.1'] }),
        /not only some addresses/);
    await assert.rejects(sandbox.updateNetwork({ allowOut: ['a.test'] }), /nothing else is denied/);
    await sandbox.updateNetwork({});
    assert.deepEqual(await rulesOf(sandbox), [true, undefined, undefined]);
});

test('a snapshot outlives its sandbox, until it is deleted', async (t) => {
    const sandbox = await sandboxFor(t);
    await sandbox.files.write('state', 'one');
    const unnamed = await sandbox.createSnapshot();
    const named = await sandbox.createSnapshot({ name: 'ready' });
    assert.deepEqual([unnamed.names, named],
        [[], { snapshotId: 'ready:default', names: ['ready:default'] }]);
    await sandbox.files.write('state', 'two');
    assert.deepEqual(await sandbox.createSnapshot({ name: 'ready', ...withoutMemory }), named);
    const other = await (await sandboxFor(t)).createSnapshot();
    const ids = (paginator) => pagesOf(paginator, 'snapshotId');
    assert.deepEqual(await ids(sandbox.listSnapshots({ limit: 1 })),
        [[unnamed.snapshotId], [named.snapshotId]]);
    assert.deepEqual(await ids(Sandbox.listSnapshots()),
        [[unnamed.snapshotId, named.snapshotId, other.snapshotId]]);
    assert.deepEqual(await ids(Sandbox.listSnapshots({ name: 'ready' })), [[named.snapshotId]]);
    assert.deepEqual(await ids(sandbox.listSnapshots({ name: other.snapshotId })), [[]]);
    await sandbox.kill();
    const states = { [unnamed.snapshotId]: 'one', [named.snapshotId]: 'two', ready: 'two' };
    for (const [template, state] of Object.entries(states)) {
        assert.equal(await (await sandboxFor(t, { template })).files.read('state'), state);
    }
    for (const { snapshotId } of [unnamed, named, other]) {
        assert.deepEqual([await Sandbox.deleteSnapshot(snapshotId),
            await Sandbox.deleteSnapshot(snapshotId)], [true, false]);
        await assert.rejects(Sandbox.create(snapshotId), /no template or snapshot/);
    }
});

test('forks have the files and the settings, and ids of their own', async (t) => {
    const sandbox = await sandboxFor(t, { envs: { A: '1' }, metadata: { a: 'b' } });
    await sandbox.files.write('state', 'parent');
    const { endAt } = await sandbox.getInfo();
    const forks = [...await sandbox.fork({ count: 2 }),
        await assertTimeout(40, async () => (await sandbox.fork({ timeoutMs: 40000 }))[0])];
    assert.equal(new Set(forks.map((fork) => fork.sandboxId)).size, 3);
    for (const fork of forks) {
        assert.equal(await output(fork, 'echo $(cat state) $A $E2B_SANDBOX_ID; echo fork >state'),
            `parent 1 ${fork.sandboxId}\n`);
        assert.deepEqual((await fork.getInfo()).metadata, { a: 'b' });
        await fork.kill();
    }
    assert.deepEqual([await sandbox.files.read('state'), (await sandbox.getInfo()).endAt],
        ['parent', endAt]);
});

test('getHost reaches a port, with a token if the sandbox is not public', async (t) => {
    const open = await sandboxFor(t);
    const closed = await sandboxFor(t, { network: { allowPublicTraffic: false } });
    await Promise.all([open, closed].map(serve));
    assert.deepEqual(await visit(open.getHost(8000)), [200, 'served\n']);
    assert.equal((await visit(open.getHost(8001)))[0], 502);
    assert.equal((await visit(closed.getHost(8000)))[0], 403);
    await open.kill();
    assert.match((await visit(open.getHost(8000))).join(), /^502,.*was not found/);
});

test('what is not supported is refused', async (t) => {
    for (const [options, cause] of [
        [{ mcp: { duckduckgo: {} } }, /support "mcp"/],
        [{ volumeMounts: { '/data': 'data' } }, /support "volumeMounts"/],
        [{ network: { rules: { 'a.test': [{ transform: { headers: { a: 'b' } } }] } } },
            /support "rules"/],
        [{ network: { egressProxy: { address: 'proxy.test:1080' } } }, /support "egressProxy"/],
        [{ network: { maskRequestHost: 'a.test' } }, /maskRequestHost/],
    ]) await assert.rejects(Sandbox.create(options), cause);
    await assert.rejects(sdk.Volume.create('data'), /does not support E2B's volumes/);
    await assert.rejects(sdk.Template.build(sdk.Template().fromBaseImage(), 'mine'),
        /template builds/);
    const sandbox = await sandboxFor(t);
    await assert.rejects(sandbox.createSnapshot({ name: 'a:v2' }), /only tag/);
    if (isLatest) await assert.rejects(sandbox.createSnapshot({ mode: 'full' }), /hold memory/);
    await assert.rejects(sandbox.getMcpToken(), { name: 'FileNotFoundError' });
    assert.equal((await visit(new URL(sandbox.getMcpUrl()).host))[0], 502);
});

test('every method has been called', checkCoverage);
