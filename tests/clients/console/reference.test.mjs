// The API reference.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';

import {
    ADMIN_KEY, api, assertFits, consoleTest, createKey, createSession, NARROW, screenshot, waitFor,
} from './harness.mjs';

consoleTest('every route is there, and none holds the key', async ({ page, open }) => {
    const { paths } = await api('GET', '/v1/openapi.json');
    const ids = Object.values(paths).flatMap(Object.values).map((one) => one.operationId)
        .filter(Boolean);
    const { key } = await createKey('viewer');
    await open('/api', key);
    await page.getByText(`${ids.length} routes`).waitFor();
    await screenshot(page, 'reference');
    // The routes, then their replies, then the fields of those.
    for (let level = 0; level < 3; level++) {
        await page.evaluate(() => Promise.all([...document.querySelectorAll('details:not([open])')]
            .map((details) => new Promise((resolve) => {
                details.addEventListener('toggle', resolve);
                details.open = true;
            }))));
    }
    const commands = await page.locator('.reference-curl pre').allTextContents();
    assert.equal(commands.length, ids.length);
    const text = await page.locator('main').textContent();
    assert.deepEqual(ids.filter((id) => !text.includes(id)), []);
    assert.ok(!text.includes(key));
    assert.doesNotMatch(text, /\[object Object]|\bundefined\b/);
    await page.setViewportSize(NARROW);
    await assertFits(page);
});

consoleTest('a route is found and linked to, and its command works', async ({ page, open }) => {
    await open('/api');
    const search = page.getByLabel('Search the API');
    await search.fill('no such words');
    await page.getByText('No route matches').waitFor();
    await search.fill('post track_changes /exec');
    const entry = page.locator('.reference-entry:visible');
    assert.equal(await entry.count(), 1);
    await entry.locator('summary').press('Enter');
    await waitFor(() => page.url().includes('show=exec'), 'the address');
    await page.reload();
    await entry.getByRole('term').getByText('timeout_ms', { exact: true }).waitFor();
    await entry.getByText('application/json: ExecResult').click();
    await entry.getByRole('term').getByText('exit_code').waitFor();
    await screenshot(page, 'reference-route');

    const command = (await entry.locator('pre').first().innerText())
        .replace('SESSION', (await createSession()).id);
    const reply = execFileSync('sh', ['-c', command],
        { env: { PATH: process.env.PATH, HUTCH_KEY: ADMIN_KEY }, stdio: 'pipe' });
    assert.equal(JSON.parse(reply).status, 'exited');

    await open('/api?show=approveTool');
    const heading = page.getByText('/v1/tools/{tool}/approve', { exact: true });
    await page.getByText('One that failed its checks').waitFor();
    assert.ok(Math.abs((await heading.boundingBox()).y - 400) < 400, 'it is in sight');
});
