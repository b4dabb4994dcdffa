// Keys, tokens and roles, and the theme.

import assert from 'node:assert/strict';

import {
    ADMIN_KEY, api, assertFits, consoleTest, createKey, createSession, daemon, NARROW, ORIGIN,
    screenshot,
} from './harness.mjs';

const keyField = (page) => page.getByLabel('Key or session token');
const stored = (page) => page.evaluate(() => (
    JSON.stringify([{ ...sessionStorage }, { ...localStorage }, document.cookie])));
const NOTHING = '[{},{},""]';
const actions = (page) => page.locator('.session-actions button').allInnerTexts();

consoleTest('in and out', async ({ page, context }) => {
    await page.setViewportSize(NARROW);
    await page.goto(ORIGIN);
    await keyField(page).waitFor();
    await assertFits(page);
    await page.setViewportSize({ width: 1280, height: 800 });
    await screenshot(page, 'sign-in');
    for (const [wrong, complaint] of [['hutch_00', /key is not/], ['ключ', /only ASCII/]]) {
        await keyField(page).fill(wrong);
        await page.keyboard.press('Enter');
        await page.getByRole('alert').getByText(complaint).waitFor();
    }
    assert.equal(await stored(page), NOTHING);
    await keyField(page).fill(`\ufeff ${ADMIN_KEY}\r\n`);
    await page.keyboard.press('Enter');
    await page.getByText('No sessions yet').waitFor();
    await page.reload();
    await page.getByText('No sessions yet').waitFor();

    const other = await context.newPage();
    await other.goto(`${ORIGIN}/console/`);
    await keyField(other).waitFor();
    assert.equal(await stored(other), NOTHING);
    await other.close();

    await page.evaluate(() => sessionStorage.setItem('kept', 'by a page'));
    await page.getByRole('button', { name: 'Sign out' }).click();
    await keyField(page).waitFor();
    assert.equal(await stored(page), NOTHING);
});

consoleTest('a revoked key is signed out, and the next one goes on', async ({ page, open }) => {
    await createSession({ name: 'work' });
    const { id, key } = await createKey('agent');
    await open('/sessions/work', key);
    await page.getByRole('button', { name: 'Fork' }).click();
    await api('DELETE', `/v1/keys/${id}`);
    await page.getByText('You were signed out.').waitFor();
    assert.equal(await stored(page), NOTHING);
    await keyField(page).fill(ADMIN_KEY);
    await page.getByRole('button', { name: 'Sign in' }).click();
    await page.getByRole('heading', { name: 'work', exact: true }).waitFor();
});

consoleTest('a key that has expired by the next load says so', async ({ page }) => {
    await page.goto(ORIGIN);
    const { key } = await createKey('agent', { ttl_s: 1 });
    await page.evaluate((kept) => sessionStorage.setItem('hutch.key', kept), key);
    await page.reload();
    await page.getByText(/You were signed out.*expired/).waitFor();
    assert.equal(await stored(page), NOTHING);
});

consoleTest('a token has its session alone', async ({ page, open }) => {
    const session = await createSession({ name: 'mine', labels: { a: 'b' } });
    await createSession({ name: 'other' });
    await open('/', (await session.call('POST', '/tokens')).token);
    await page.getByRole('heading', { name: 'mine' }).waitFor();
    assert.deepEqual(await actions(page), ['Pause', 'Stop', 'Delete']);
    assert.deepEqual(await page.getByRole('navigation', { name: 'Pages' }).getByRole('link')
        .allInnerTexts(), ['Sessions', 'API']);
    await page.goto(`${ORIGIN}/#/tools`);
    await page.getByText('A token for one session does not allow this.').waitFor();
    await page.goto(`${ORIGIN}/#/sessions/other`);
    await page.getByRole('alert').waitFor();
    await page.getByRole('link', { name: 'Sessions' }).click();
    await page.getByRole('heading', { name: 'mine' }).waitFor();
    await session.call('DELETE');
    await page.getByText("You were signed out. The token's session has ended.").waitFor();
});

consoleTest('a viewer is offered nothing to change', async ({ page, open }) => {
    await (await createSession({ name: 'work' })).call('POST', '/pause');
    await open('/', (await createKey('viewer')).key);
    await page.getByRole('link', { name: 'work' }).waitFor();
    assert.equal(await page.getByRole('main').getByRole('button').count(), 0);
    assert.equal(await page.getByLabel('Tenants').count(), 0);
    await page.getByRole('link', { name: 'work' }).click();
    await page.getByRole('link', { name: 'Code' }).click();
    await page.getByText('The role viewer does not allow this.').waitFor();
    await page.getByRole('link', { name: 'Files' }).click();
    await page.getByText('This session is paused').waitFor();
    assert.equal(await page.getByRole('button', { name: /Resume/ }).count(), 0);
});

consoleTest('under a name that the daemon does not know, it says what to do', async ({ page }) => {
    const origin = ORIGIN.replace('127.0.0.1', 'named.localhost');
    await page.goto(origin);
    await keyField(page).fill(ADMIN_KEY);
    await page.keyboard.press('Enter');
    await page.getByRole('alert').getByText(/named\.localhost.*allowed_origins/).waitFor();
    await daemon.configure({ allowed_origins: [origin] });
    await page.keyboard.press('Enter');
    await page.getByText('No sessions yet').waitFor();
});

consoleTest('the theme follows the system until it is switched', async ({ page, open }) => {
    const isDark = () => page.evaluate(() => (
        Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) < 128));
    const offer = (name) => page.getByRole('button', { name: `Switch to ${name}` });
    await open();
    assert.equal(await isDark(), false);
    await page.emulateMedia({ colorScheme: 'dark' });
    await offer('light').waitFor();
    assert.equal(await isDark(), true);
    await offer('light').click();
    await page.reload();
    await offer('dark').waitFor();
    assert.equal(await isDark(), false);
});
