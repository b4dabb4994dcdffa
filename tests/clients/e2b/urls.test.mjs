import assert from 'node:assert/strict';
import test, { after } from 'node:test';

import { sandboxFor, sdk } from './sdk.mjs';

const sandbox = await sdk.Sandbox.create();
after(() => sandbox.kill());

const answer = async (response) => [response.status, await response.text()];
const get = async (url) => answer(await fetch(url));

async function post(url, ...parts) {
    const body = new FormData();
    for (const part of parts) body.append('file', ...part);
    const response = await fetch(url, { method: 'POST', body });
    return [response.status, await response.json()];
}

test('a URL reads its file, whatever the name', async () => {
    for (const path of ['plain', '/tmp/a b+c&d=e%20#?', '~/ünï/a:read:🙂']) {
        await sandbox.files.write(path, path);
        for (const options of [undefined, { useSignatureExpiration: 600 }])
            assert.deepEqual(await get(await sandbox.downloadUrl(path, options)), [200, path]);
    }
    assert.equal((await get(await sandbox.downloadUrl('missing')))[0], 404);
    assert.equal((await get(await sandbox.downloadUrl('/tmp')))[0], 400);
});

test('a URL writes its file, as a form or as bytes', async () => {
    const url = await sandbox.uploadUrl('up.txt', { useSignatureExpiration: 600 });
    const written = [200, [{ name: 'up.txt', path: '/home/user/up.txt', type: 'file' }]];
    assert.deepEqual(await post(url, ['a field']), written);
    assert.deepEqual(await post(url, [new Blob(['a file']), 'elsewhere']), written);
    assert.equal(await sandbox.files.read('up.txt'), 'a file');
    assert.equal(await sandbox.files.exists('elsewhere'), false);
    await fetch(url,
        { method: 'POST', body: 'bytes', headers: { 'Content-Type': 'application/octet-stream' } });
    assert.equal(await sandbox.files.read('up.txt'), 'bytes');
});

test('a URL with no path takes the names in the form', async () => {
    const [, written] = await post(await sandbox.uploadUrl(), [new Blob(['1']), 'd/one'],
        [new Blob(['2']), '/tmp/two']);
    assert.deepEqual(written.map(({ path }) => path), ['/home/user/d/one', '/tmp/two']);
    assert.equal(await sandbox.files.read('/tmp/two'), '2');
});

test('a URL acts as its user', async () => {
    const root = { user: 'root' };
    await post(await sandbox.uploadUrl('own', root), ['of root']);
    assert.equal((await sandbox.files.getInfo('/root/own')).owner, 'root');
    assert.deepEqual(await get(await sandbox.downloadUrl('own', root)), [200, 'of root']);
    assert.equal((await get(await sandbox.downloadUrl('own', { user: 'no-such-user' })))[0], 401);
});

test('a URL expires', async () => {
    const past = { useSignatureExpiration: -10 };
    const refusal = { code: 401, message: 'signature is already expired' };
    const [status, text] = await get(await sandbox.downloadUrl('late', past));
    assert.deepEqual([status, JSON.parse(text)], [401, refusal]);
    assert.deepEqual(await post(await sandbox.uploadUrl('late', past), ['x']), [401, refusal]);
    assert.equal(await sandbox.files.exists('late'), false);
});

test('a URL finds its own sandbox, and lasts no longer', async (t) => {
    const other = await sandboxFor(t);
    await sandbox.files.write('who', 'first');
    await other.files.write('who', 'second');
    const urls = [await sandbox.downloadUrl('who'), await other.downloadUrl('who')];
    assert.deepEqual(await Promise.all(urls.map(get)), [[200, 'first'], [200, 'second']]);
    const connected = await sdk.Sandbox.connect(other.sandboxId);
    assert.equal(await connected.downloadUrl('who'), urls[1]);
    await other.kill();
    assert.equal((await get(urls[1]))[0], 401);
});
