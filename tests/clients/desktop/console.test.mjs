// The console's tab for the desktop, on the real one.

import assert from 'node:assert/strict';

import {
    assertFits, consoleTest, createKey, createSession, daemon, NARROW, screenshot, waitFor,
} from '../console/harness.mjs';

const TEAL = [0, 128, 128];
const GOLD = [255, 215, 0];
/** Its title tells where it was clicked, on the screen, and what was typed. */
const PAGE = `<title>ready:</title><body style="background: teal"><script>
onclick = (event) => {
    document.title += event.screenX + ',' + event.screenY + ':';
    document.body.style.background = 'gold';
};
onkeypress = (event) => { document.title += event.key; };
</script>`;

consoleTest('the desktop is watched, and takes clicks and keys', async ({ page, open }) => {
    const session = await createSession({ name: 'browsing', template: 'desktop' });
    const title = async () => (await session.sh('xdotool getactivewindow getwindowname || true'))
        .split(' ')[0];
    const canvas = page.getByRole('application', { name: 'Desktop' }).locator('canvas');
    const status = (text) => page.locator('.desktop-card').getByText(text).waitFor();
    // Parts of the screen travel as JPEG.
    const shows = (colour) => waitFor(async () => {
        const pixel = await canvas.evaluate((element) => (
            [...element.getContext('2d').getImageData(900, 600, 1, 1).data]));
        return colour.every((value, index) => Math.abs(value - pixel[index]) < 6);
    }, `the colour ${colour}`);
    await session.put('page.html', PAGE);
    await session.sh('desktop-open /workspace/page.html');

    for (const key of [(await createKey('viewer')).key, undefined]) {
        await open('/sessions/browsing/desktop', key);
        await shows(TEAL);
        assert.equal(await page.getByRole('button', { name: 'Take control' }).count(), key ? 0 : 1);
        await canvas.click();
        await page.keyboard.type('unheard');
    }
    await page.getByRole('button', { name: 'Take control' }).click();
    const { width, height } = await canvas.boundingBox();
    assert.ok(width < 1280 && Math.abs(width / height - 1.6) < 0.01, `${width} by ${height}`);
    await canvas.click({ position: { x: width / 4, y: height / 2 } });
    await shows(GOLD);
    await page.keyboard.type('ab');
    await waitFor(async () => (await title()).endsWith('ab'), 'the keys');
    const [, x, y] = /^ready:(\d+),(\d+):ab$/.exec(await title());
    assert.ok(Math.abs(x - 320) < 4 && Math.abs(y - 400) < 4, `${x},${y}`);

    await page.keyboard.press('Shift+Escape');
    assert.equal(await page.locator(':focus').textContent(), 'Only watch');
    await page.getByRole('button', { name: 'Send text' }).click();
    await page.getByRole('dialog').getByRole('textbox').fill('pâté ✓');
    await page.getByRole('button', { name: 'Send', exact: true }).click();
    const clipboard = () => session.sh('xclip -o -selection clipboard || true');
    await waitFor(async () => await clipboard() === 'pâté ✓', 'the clipboard');
    await screenshot(page, 'desktop');

    await daemon.stop();
    await status('reconnecting');
    await daemon.start();
    await shows(GOLD);
    await canvas.focus();
    await page.keyboard.type('c');
    await waitFor(async () => (await title()).endsWith(':abc'), 'a key with no Shift held');
    await page.setViewportSize(NARROW);
    await waitFor(async () => (await canvas.boundingBox()).width < NARROW.width, 'it to shrink');
    await assertFits(page);
    await session.call('POST', '/stop');
    await page.getByText('This session is stopped').waitFor();
    assert.equal((await session.call('GET')).state, 'stopped');
});
