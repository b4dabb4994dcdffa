// Playwright, unchanged, and the desktop's calls on one browser. The session serves site/ on 8000.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import test, { after } from 'node:test';

import { chromium } from 'playwright-core';

const route = `${process.env.HUTCH_URL}/v1/sessions/${process.env.SESSION}`;
const headers = { Authorization: `Bearer ${process.env.HUTCH_KEY}` };
const endpoint = `${route.replace(/^http/, 'ws')}/cdp`;

const browser = await chromium.connectOverCDP(endpoint, { headers });
after(() => browser.close());
const [page] = browser.contexts()[0].pages();

async function act(action, fields = {}) {
    const body = JSON.stringify({ action, ...fields });
    const reply = await fetch(`${route}/desktop`, { method: 'POST', headers, body });
    const screen = await reply.json();
    assert.equal(reply.status, 200, JSON.stringify(screen));
    return screen;
}

/** The middle of an element, on the screen. */
const placeOf = (selector) => page.locator(selector).evaluate((element) => {
    const box = element.getBoundingClientRect();
    return {
        x: Math.round(screenX + box.x + box.width / 2),
        y: Math.round(screenY + outerHeight - innerHeight + box.y + box.height / 2),
    };
});

/** Waits for a screenshot call to show that colour behind the form. The picture is kept. */
async function expectOnScreen(colour, name) {
    let seen;
    for (const deadline = Date.now() + 20000; seen !== colour && Date.now() < deadline;) {
        const { png } = await act('screenshot');
        writeFileSync(name, Buffer.from(png, 'base64'));
        seen = await page.evaluate(async (data) => {
            const blob = await (await fetch(`data:image/png;base64,${data}`)).blob();
            const context = new OffscreenCanvas(1280, 800).getContext('2d');
            context.drawImage(await createImageBitmap(blob), 0, 0);
            return context.getImageData(1000, 600, 1, 1).data.slice(0, 3).join();
        }, png);
    }
    assert.equal(seen, colour);
}

async function expectValue(selector, value) {
    await page.waitForFunction(([s, v]) => document.querySelector(s).value === v, [selector, value])
        .catch(() => {});
    assert.equal(await page.inputValue(selector), value);
}

/** The page's mouse and key events, up to the last one that is expected. */
async function expectEvents(...expected) {
    await page.waitForFunction((count) => window.heard.length >= count, expected.length);
    assert.deepEqual(await page.evaluate(() => window.heard.splice(0)), expected);
}

test('Playwright fills in a form, a screenshot shows it, and calls change it', async () => {
    await page.goto('http://localhost:8000/form.html');
    await page.getByLabel('Name').fill('Zoë');
    await page.getByLabel('Tea').selectOption('Sencha');
    await page.getByRole('button', { name: 'Order' }).click();
    await page.getByText('Zoë gets Sencha').waitFor();
    await expectOnScreen('200,240,200', 'filled.png');

    await act('click', { ...await placeOf('#who'), count: 3 });
    await act('type', { text: 'Åsa 東京' });
    await act('click', await placeOf('#tea'));
    await act('key', { key: 'ArrowUp', screenshot: true });
    await act('key', { key: 'Enter' });
    await expectValue('#tea', 'Assam');
    await act('click', await placeOf('#order'));
    await page.getByText('Åsa 東京 gets Assam').waitFor();
    await expectOnScreen('250,220,170', 'changed.png');
});

test('any text arrives as it is, also with Caps Lock on', async () => {
    const from = (first, count) =>
        String.fromCodePoint(...Array.from({ length: count }, (_, n) => first + n));
    const text = `${from(32, 95)}\n$(id) --help ${from(0xa0, 96)} ${from(0x4e00, 100)} ` +
        'Продажи Αθήνα مرحبا 한국어 e\u0301 😀👍🏽👩‍💻 ❤️';
    await act('click', await placeOf('#notes'));
    await act('key', { key: 'CapsLock' });
    await act('type', { text: `${text}\r\n` });
    await act('key', { key: 'a' });
    await act('key', { key: 'Caps_Lock' });
    await expectValue('#notes', `${text}\nA`);
});

test('long text arrives whole, and two calls at once do not mix', async () => {
    await page.fill('#notes', '');
    await act('type', { text: 'Some words\n'.repeat(60) });
    await expectValue('#notes', 'Some words\n'.repeat(60));
    await act('key', { key: 'Ctrl+A' });
    await act('key', { key: 'Backspace' });
    await Promise.all(['a', 'B'].map((letter) => act('type', { text: letter.repeat(300) })));
    await page.waitForFunction(() => document.querySelector('#notes').value.length === 600);
    assert.match(await page.inputValue('#notes'), /^(a{300}B{300}|B{300}a{300})$/);
});

test('buttons, modifiers, keys, the wheel and dragging', async () => {
    const pad = await placeOf('#pad');
    assert.deepEqual((await act('move', pad)).pointer, pad);
    await act('click', { button: 'right' });
    await act('click', { button: 'middle' });
    await act('click', { ...pad, modifiers: ['ctrl', 'shift'] });
    await expectEvents('button 2', 'button 1', 'ctrl shift button 0');
    await act('double_click', { x: pad.x + 40, y: pad.y });
    await expectEvents('button 0', 'button 0', 'dblclick');
    await act('key', { key: 'page_down', count: 2 });
    await act('key', { key: 'F2', modifiers: ['shift'] });
    await act('key', { key: 'ctrl++' });
    await act('key', { key: 'é' });
    await act('key', { key: 'F13' });
    await expectEvents('PageDown', 'PageDown', 'shift F2', 'ctrl shift +', 'é', 'F13');
    for (const direction of ['down', 'up', 'left', 'right']) {
        await act('scroll', { ...pad, direction, count: 1 });
        await expectEvents(`wheel ${direction}`);
    }
    await act('drag', { ...await placeOf('#card'), to_x: pad.x, to_y: pad.y });
    await expectEvents('drop');
});

test('a wrong key is refused, and leaving does not end the browser', async () => {
    await assert.rejects(chromium.connectOverCDP(endpoint), /401/);
    const other = await chromium.connectOverCDP(endpoint, { headers });
    assert.equal(await other.contexts()[0].pages()[0].title(), 'Tea');
    await other.close();
    assert.equal(await page.title(), 'Tea');
});
