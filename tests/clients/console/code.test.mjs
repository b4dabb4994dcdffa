// The tab with cells.

import assert from 'node:assert/strict';

import {
    assertFits, consoleTest, createKey, createSession, daemon, HTML, NARROW, screenshot, waitFor,
} from './harness.mjs';

const cells = (page) => page.getByRole('region', { name: 'Cell' });
const says = (cell, text) => cell.getByRole('log').getByText(text).first().waitFor();
const ends = (cell, text) => cell.getByRole('status').getByText(text, { exact: true }).waitFor();
const tab = (page, name) => page.getByRole('link', { name, exact: true }).click();

/** Runs the code in the last cell, and gives that cell. */
async function run(page, code, language = 'Python') {
    await cells(page).first().waitFor();
    const cell = cells(page).nth(await cells(page).count() - 1);
    await cell.getByLabel('Language').selectOption({ label: language });
    await cell.getByLabel('Code').fill(code);
    await page.keyboard.press('Shift+Enter');
    return cell;
}

async function openCode({ open }) {
    const session = await createSession({ name: 'analysis' });
    await open('/sessions/analysis/code');
    return session;
}

consoleTest('three languages keep their state, until a restart', async (browser) => {
    const { page } = browser;
    await openCode(browser);
    await run(page, 'x = 6');
    await says(await run(page, 'x * 7'), /^42$/);
    await says(await run(page, 'const y = [1]; ({ y })', 'JavaScript'), '{ y: [ 1 ] }');
    const script = await run(page, String.raw`printf '1%%\r\e[1m99%%\e[0m\n'; (exit 3)`, 'bash');
    await ends(script, 'exit code 3');
    assert.equal(await script.getByRole('log').textContent().then((text) => /\d.*/.exec(text)[0]),
        '99%');
    await page.getByRole('button', { name: 'Restart' }).click();
    await page.getByRole('dialog').getByLabel('Language').selectOption('python');
    await page.getByRole('button', { name: 'Restart it' }).click();
    await page.getByText('starts afresh').waitFor();
    const lost = await run(page, 'x');
    await ends(lost, 'NameError');
    await says(lost, 'name \'x\' is not defined');

    await page.reload();
    await page.getByRole('button', { name: 'Run all' }).click();
    await ends(script, 'exit code 3');
    await says(cells(page).nth(1), /^42$/);
    assert.equal(await lost.getByRole('status').textContent(), '');
    await script.getByRole('button', { name: 'Delete the cell' }).click();
    assert.equal(await page.locator(':focus').inputValue(), 'x');
    await page.getByRole('button', { name: 'Sign out' }).click();
    assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

consoleTest('output streams, goes on in another tab, and is interrupted', async (browser) => {
    const { page } = browser;
    const session = await openCode(browser);
    const cell = await run(page, `import os, time
print("first")
while not os.path.exists("go"): time.sleep(0.01)
print("second")
open("gone", "w").close()
time.sleep(1000)`);
    const behind = await run(page, 'print("never")');
    await says(cell, 'first');
    await ends(behind, 'queued');
    await tab(page, 'Events');
    await session.sh('touch go; until [ -e gone ]; do sleep 0.01; done');
    await tab(page, 'Code');
    await says(cell, 'second');
    await cell.getByRole('button', { name: 'Interrupt' }).click();
    await says(cell, 'KeyboardInterrupt');
    await behind.getByRole('button', { name: 'Run' }).waitFor();
    assert.ok(await behind.getByRole('log').isHidden());

    const flood = await run(page, 'for n in range(3000): print("x" * 500, n)');
    await ends(flood, 'ok');
    await says(flood, 'Some of the output is left out');
    assert.match(await flood.locator('pre').textContent(), /^[^]{199000,200000}$/);
    await says(flood, 'x 2999');

    const cut = await run(page, 'kept = 5; print("began"); time.sleep(1000)');
    await says(cut, 'began');
    await daemon.kill();
    await says(cut, 'The connection to the daemon broke');
    await daemon.start();
    await says(await run(page, 'kept'), /^5$/);
});

consoleTest('plots and tables are drawn', async (browser) => {
    const { page } = browser;
    await openCode(browser);
    const table = await run(page, `import pandas as pd
sales = pd.DataFrame({"2029": [120, 95], "2030": [151, 88]},
                     index=["north", ${JSON.stringify(HTML)}])
sales`);
    await table.getByRole('cell', { name: '151' }).waitFor();
    assert.equal(await table.locator('tbody th').last().textContent(), HTML);
    const plot = await run(page, 'sales.T.plot.bar(figsize=(5, 2), legend=False);');
    await waitFor(() => plot.locator('img').evaluate((img) => img.naturalWidth > 300), 'the plot');
    await screenshot(page, 'code');
    await page.setViewportSize(NARROW);
    await assertFits(page);
});

consoleTest('HTML and SVG never run on the origin of the console', async (browser) => {
    const { page } = browser;
    await openCode(browser);
    const text = await run(page, `s = ${JSON.stringify(HTML)}
print(s); display({"text/plain": s}, raw=True); raise ValueError(s)`);
    await ends(text, 'ValueError');
    for (const block of await text.locator('pre').allTextContents()) {
        assert.ok(block.includes(HTML), block);
    }
    const picture = await run(page, `display({"image/svg+xml": """<svg width="40" height="9"
        xmlns="http://www.w3.org/2000/svg" onload="top.ran = 1"></svg>"""}, raw=True)`);
    await waitFor(() => picture.locator('img').evaluate((img) => img.naturalWidth === 40), 'it');
    const markup = await run(page, `display({"text/html": """<style>* { color: red }</style>
        <p id=p onclick=alert(1) style="position: fixed">a <a href="javascript:1">&#x41;</a></p>
        <table><tr><td colspan=2>1<td>2<tr><td>3</table>
        <script>try { top.ran = 1 } catch (e) { p.textContent = e.name }</script>"""}, raw=True)`);
    await ends(markup, 'ok');
    assert.equal(await markup.locator('.code-sketch').evaluate((sketch) => (
        sketch.innerHTML.replace(/\n\s*/g, ''))),
    '<p>a A</p><table><tr><td colspan="2">1</td><td>2</td></tr><tr><td>3</td></tr></table>');
    await markup.getByRole('button', { name: 'Run it as a page' }).click();
    await page.frameLocator('iframe').getByText('SecurityError').waitFor();
    assert.equal(await page.evaluate(() => window.ran), undefined);
});

consoleTest('a viewer gets no cells', async ({ page, open }) => {
    await open(`/sessions/${(await createSession()).id}/code`, (await createKey('viewer')).key);
    await page.getByText('Not with this key').waitFor();
});

consoleTest('a table of millions of slots is cut, and a long one is not', async (browser) => {
    const { page } = browser;
    await openCode(browser);
    const show = (html) => run(page, `display({"text/html": "<table>" + ${html}}, raw=True)`);
    const long = await show('"<tr><th rowspan=2>a<td>b<tr><td>c" * 500');
    await ends(long, 'ok');
    assert.equal(await long.locator('tr').count(), 1000);
    for (const html of ['"<tr><td colspan=1000 rowspan=1000>x" * 26000',
        '"<tr><td rowspan=0>x" * 5000', '"<td>x" * 2000 + "<tr><td>y" * 5000']) {
        const cell = await show(html);
        await says(cell, 'Only its text and tables');
        assert.ok(await cell.locator('tr').count() < 500);
    }
});

consoleTest('past much HTML, a display waits to be asked for', async (browser) => {
    const { page } = browser;
    await openCode(browser);
    const cell = await run(page,
        'for n in range(3): display({"text/html": f"<p>part {n}" + " " * 200000}, raw=True)');
    await ends(cell, 'ok');
    assert.equal(await cell.locator('.code-sketch').count(), 1);
    await cell.getByRole('button', { name: 'Show this display' }).last().click();
    await says(cell, 'part 2');
});

consoleTest('a very long line of two directions is printed', async (browser) => {
    await openCode(browser);
    const cell = await run(browser.page, 'print("aא" * 99000)');
    await ends(cell, 'ok');
    assert.ok(await cell.locator('pre').textContent() === `${'aא'.repeat(99000)}\n`);
});
