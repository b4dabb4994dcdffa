// Sets real sessions to work and photographs the console, for picture.py.

import { execFileSync } from 'node:child_process';

import { api, consoleTest, createSession, waitFor } from './harness.mjs';

const WIDTH = 1180;
const POINTS = 20;

/** A program whose CPU and memory come in waves. */
const load = (share, megabytes, period) => `
import math, time
while True:
    now = time.time()
    wave = 0.55 + 0.3 * math.sin(now / ${period}) + 0.15 * math.sin(now / 1.3)
    held = b"x" * int(${megabytes} * (0.5 + wave / 2) * 2 ** 20)
    while time.time() < now + ${share} * wave:
        pass
    time.sleep(max(0, now + 1 - time.time()))`;

consoleTest('the picture', async ({ page, open }) => {
    const idle = await createSession({ name: 'quarterly-report', labels: { team: 'finance' } });
    await idle.sh('head -c 37M /dev/urandom >data && sync');
    await idle.call('POST', '/stop');
    for (const [name, labels, code] of [
        ['train-ranker', { team: 'search', run: '18' }, load(0.9, 310, 5)],
        ['crawl-docs', { team: 'search' }, load(0.3, 90, 2.5)],
        ['fix-build', { repo: 'wordcount', job: '4127' }, load(0.2, 40, 3.7)]]) {
        const session = await createSession({ name, labels });
        await session.call('POST', '/processes', { argv: ['python3', '-c', code] });
    }
    await api('PUT', '/v1/sessions/fix-build/files/archive',
        execFileSync('tar', ['-c', '-C', process.env.SAMPLES, 'wordcount']));
    await page.setViewportSize({ width: WIDTH, height: 506 });
    await open();
    const line = page.locator('.sessions-cpu .graph-line').first();
    for (let count = 2; count <= POINTS; count++) {
        await waitFor(async () => (await line.getAttribute('d')).split('L').length >= count,
            'a point of the graph');
    }
    await page.screenshot({ path: `${process.env.PICTURES}/list.png` });

    await page.emulateMedia({ colorScheme: 'dark' });
    await page.setViewportSize({ width: WIDTH, height: 560 });
    await page.getByRole('link', { name: 'fix-build' }).click();
    await page.getByRole('link', { name: 'Terminal' }).click();
    await page.getByRole('button', { name: 'Open a terminal' }).click();
    const prompts = async () => (
        await page.locator('.xterm-rows').textContent()).match(/\$/g)?.length;
    const commands = ['cd wordcount && make && ls --color -F', './wordcount <src/main.c', ''];
    for (const [index, command] of commands.entries()) {
        await waitFor(async () => await prompts() > index, 'a prompt');
        await page.keyboard.type(command && `${command}\n`);
    }
    await page.mouse.move(0, 0);
    await page.screenshot({ path: `${process.env.PICTURES}/terminal.png` });
});
