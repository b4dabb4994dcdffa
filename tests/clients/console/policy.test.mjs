// The content security policy: what it lets the packages do, and that a breach fails a case.

import assert from 'node:assert/strict';

import { consoleTest, createSession, HTML, waitFor } from './harness.mjs';

consoleTest('xterm.js has its colours, and noVNC and marked load', async ({ page, open }) => {
    await open(`/sessions/${(await createSession()).id}/none`);
    await page.getByText('There is no such tab').waitFor();
    const loaded = await page.evaluate(async () => {
        const { Terminal } = await import('/console/vendor/xterm.mjs');
        const terminal = new Terminal({ theme: { red: '#c80000' } });
        terminal.open(document.body.appendChild(document.createElement('div')));
        terminal.write('\x1b[31mpalette\x1b[38;2;1;2;3mdirect');
        return [(await import('/console/vendor/novnc/core/rfb.js')).default.name,
            (await import('/console/vendor/marked.mjs')).lexer('# a')[0].type,
            typeof (await import('/console/vendor/addon-fit.mjs')).FitAddon];
    });
    assert.deepEqual(loaded, ['RFB', 'heading', 'function']);
    await page.locator('.xterm').scrollIntoViewIfNeeded();
    for (const [text, colour] of [['palette', 'rgb(200, 0, 0)'], ['direct', 'rgb(1, 2, 3)']]) {
        const span = page.getByText(text, { exact: true });
        await waitFor(async () => colour === await span.evaluate(
            (element) => getComputedStyle(element).color), `the colour of ${text}`);
    }
});

consoleTest('no string can become markup or a style', async ({ page, open, faults }) => {
    await open('/none');
    await assert.rejects(page.evaluate((text) => {
        document.body.innerHTML = text;
    }, HTML), /TrustedHTML/);
    await page.evaluate(() => document.body.setAttribute('style', 'color: red'));
    await waitFor(() => faults.length === 2, 'both to be reported');
    assert.match(faults.splice(0).join(), /require-trusted-types-for.*style-src/);
});
