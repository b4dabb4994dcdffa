// The tab with terminals.

import assert from 'node:assert/strict';

import {
    assertFits, consoleTest, createKey, createSession, daemon, HTML, NARROW, screenshot, waitFor,
} from './harness.mjs';

const lines = async (page) => (await page.locator('.xterm-rows > div').allTextContents())
    .map((line) => line.replaceAll('\xa0', ' ').trimEnd());
const shows = (page, line) => waitFor(async () => (await lines(page)).includes(line), line);
const status = (page, text) => page.locator('.terminal-foot').getByText(text).waitFor();
const start = (session, command) => session.call('POST', '/processes', { command, terminal: {} });
const sizeOf = async (session) => (await session.call('GET', '/processes')).processes[0].terminal;

async function run(page, command) {
    await page.keyboard.type(command);
    await page.keyboard.press('Enter');
}

async function openShell({ page, open }) {
    const session = await createSession({ name: 'report' });
    await open('/sessions/report/terminal');
    await page.getByRole('button', { name: 'Open a terminal' }).click();
    await waitFor(async () => (await lines(page)).some((line) => line.endsWith('$')), 'a prompt');
    return session;
}

consoleTest('a shell is typed in, fits the window, and can be left and ended', async (browser) => {
    const { page } = browser;
    const session = await openShell(browser);
    const { rows, cols } = await sizeOf(session);
    assert.ok(cols > 120 && rows === (await lines(page)).length, `${rows} by ${cols}`);
    await run(page, 'echo é$((6 * 7)); stty size; ls --color -d /usr /bin /tmp');
    await shows(page, 'é42');
    await shows(page, `${rows} ${cols}`);
    await run(page, 'echo asleep; sleep 1000');
    await waitFor(async () => /sleep 1000/.test(JSON.stringify(await session.call('GET', '/top'))),
        'the job');
    await page.keyboard.press('Control+c');
    await run(page, 'echo "code $?"');
    await shows(page, 'code 130');
    await screenshot(page, 'terminal');
    await page.getByText('é42').dblclick({ position: { x: 8, y: 8 }, force: true });
    await page.keyboard.press('Control+c');
    await page.keyboard.type('echo pasted-');
    await page.keyboard.press('Control+Shift+V');
    await page.keyboard.press('Enter');
    await shows(page, 'pasted-é42');

    await page.setViewportSize(NARROW);
    await waitFor(async () => (await sizeOf(session)).cols < 45, 'a narrow terminal');
    await assertFits(page);
    await page.keyboard.press('Shift+Escape');
    assert.match(await page.locator(':focus').textContent(), /^Shell \d+$/);

    await page.getByRole('button', { name: 'New terminal' }).click();
    await page.getByRole('button', { name: /^Shell/ }).nth(1).waitFor();
    await status(page, 'connected');
    await run(page, 'exit 3');
    await status(page, 'exited with 3');
    await page.getByRole('button', { name: /^Shell/ }).first().click();
    await page.getByRole('button', { name: 'End', exact: true }).click();
    await page.getByRole('button', { name: 'End it' }).click();
    await page.getByText('No terminal is open').waitFor();
    assert.ok((await session.call('GET', '/processes')).processes
        .every((process) => process.status !== 'running'));
});

consoleTest('restarts and a reload lose and double nothing', async (browser) => {
    const { page } = browser;
    const session = await openShell(browser);
    const counted = async () => (await lines(page)).filter((line) => /^n\d+$/.test(line));
    // The banner resizes the terminal as it comes and goes, and bash may then draw its line again.
    await run(page, 'n=0; next() { echo; echo n$((++n)); }; clear; next');
    await shows(page, 'n1');
    for (const [count, halt] of [[2, daemon.stop], [3, daemon.kill]]) {
        await halt();
        await status(page, 'reconnecting');
        await run(page, 'next');
        await daemon.start();
        await shows(page, `n${count}`);
    }
    await start(session, 'sleep 1000');
    await page.getByRole('button', { name: /^sleep 1000/ }).waitFor();
    await page.reload();
    await shows(page, 'n3');
    await run(page, 'next');
    await shows(page, 'n4');
    assert.deepEqual(await counted(), ['n1', 'n2', 'n3', 'n4']);
});

consoleTest('a page that falls behind lets go, and misses nothing', async ({ page, open }) => {
    const session = await createSession();
    const { id } = await session.call('POST', '/processes',
        { command: 'seq 500000; echo é >&2', max_output_bytes: 8 << 20 });
    await open(`/sessions/${session.id}/events`);
    const { text, errors, connections } = await page.evaluate(async ([base, process]) => {
        const { Api } = await import('/console/lib/api.js');
        const { Attachment } = await import('/console/lib/attachment.js');
        const got = { text: '', errors: '', connections: 0 };
        // Nothing counts as shown until the attachment has closed its socket.
        const { promise: shown, resolve } = Promise.withResolvers();
        const { close } = WebSocket.prototype;
        WebSocket.prototype.close = function closeAndShow() {
            close.call(this);
            resolve();
        };
        await new Attachment(new Api(new AbortController().signal), base, process, {
            onOutput: (bytes) => (got.text += new TextDecoder().decode(bytes)) && shown,
            onStderr: (more) => (got.errors += more) && shown,
            onConnection: () => got.connections++,
        }).follow();
        return got;
    }, [`/v1/sessions/${session.id}`, id]);
    assert.ok(text === Array.from({ length: 500000 }, (_, n) => `${n + 1}\n`).join(''));
    assert.ok(errors === 'é\n' && connections > 1, `${errors} in ${connections}`);
});

consoleTest('only questions that are new get an answer', async ({ page, open }) => {
    const session = await createSession();
    const { id } = await start(session, String.raw`stty -echo -icanon
        printf '\e[6n\e[c\e]11;?\a\eP$qm\e\\asked\n'
        read -r first; printf '\e[5n'; read -r -d n second; echo "got $first, $second." | cat -v`);
    await session.call('GET', `/processes/${id}/output?wait_ms=30000`);
    await open(`/sessions/${session.id}/terminal`);
    await shows(page, 'asked');
    await page.locator('.xterm').click();
    await run(page, 'typed');
    await shows(page, 'got typed, ^[[0.');
});

consoleTest('output can do nothing to the page', async ({ page, context, open }) => {
    const session = await createSession();
    await session.put('output', [
        '\x1b]0;retitled\x07\x1b]52;c;c3RvbGVu\x07\x1b[21t\x1b[8;2;2t',
        ...[...'STLMIZ'].map((final) => `\x1b[2000000000${final}`), 'x\x1b[2000000000b\n',
        `${HTML}\n\x1b]8;;http://127.0.0.1/\x07a link\x1b]8;;\x07\n`].join(''));
    await start(session, ': "<b>"; cat output; sleep 1000');
    await context.grantPermissions(['clipboard-read', 'clipboard-write']);
    page.on('dialog', () => assert.fail('a dialog opened'));
    await open(`/sessions/${session.id}/terminal`);
    await shows(page, HTML);
    await page.getByRole('button', { name: '"<b>"' }).waitFor();
    await page.getByText('a link').click({ force: true });
    assert.equal(await page.locator('.xterm-underline-5').count(), 0);
    assert.doesNotMatch(await page.title(), /retitled/);
    assert.notEqual(await page.evaluate(() => navigator.clipboard.readText()), 'stolen');
    assert.ok((await lines(page)).length > 20 && context.pages().length === 1);
});

consoleTest('a flood can be interrupted, and does not undo a pause', async (browser) => {
    const { page } = browser;
    const session = await openShell(browser);
    await run(page, 'yes a flood of output');
    await waitFor(async () => (await session.call('GET', '/processes')).processes[0].stdout_bytes
        > 10e6, 'much output');
    await page.getByRole('button', { name: 'Pause' }).click();
    await page.getByText('This session is paused').waitFor();
    assert.equal((await session.call('GET')).state, 'paused');
    await page.getByRole('button', { name: 'Resume it' }).click();
    await page.locator('.xterm').click();
    await page.keyboard.press('Control+c');
    await run(page, 'echo calm$?');
    await shows(page, 'calm130');
    await session.call('POST', '/stop');
    await page.getByText('This session is stopped').waitFor();
    assert.equal((await session.call('GET')).state, 'stopped');
});

consoleTest('a viewer watches, and changes nothing', async ({ page, open }) => {
    const session = await createSession();
    await open(`/sessions/${session.id}/terminal`, (await createKey('viewer')).key);
    await page.getByText('A viewer can watch').waitFor();
    const { id } = await start(session, 'cat');
    await status(page, 'watching');
    await page.locator('.xterm').click();
    await run(page, 'from the viewer');
    await session.call('POST', `/processes/${id}/input`, 'from the agent\n');
    await shows(page, 'from the agent');
    assert.doesNotMatch((await lines(page)).join(), /viewer/);
    assert.deepEqual(await sizeOf(session), { rows: 24, cols: 80 });
    assert.equal(await page.getByRole('button', { name: /New terminal|End/ }).count(), 0);
    await page.setViewportSize(NARROW);
    await assertFits(page);
});
