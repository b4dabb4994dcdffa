// The output of a process or a service, as it comes.

import { Attachment } from '../../lib/attachment.js';
import { sleep } from '../../lib/connection.js';
import { fill, h } from '../../lib/dom.js';
import { statusBadge } from '../../ui/process-parts.js';
import { loadScreenStyles, Screen } from '../../ui/screen.js';
import { explain } from '../../ui/toasts.js';
import { badge, button } from '../../ui/widgets.js';

const NEXT_RUN_MS = 2000;

/**
 * @param {Screen} screen
 * @param {import('../../lib/api.js').Api} api
 * @param {string} base
 * @param {{id: string, isService: boolean}} subject
 * @param {HTMLElement} status
 */
async function follow(screen, api, base, { id, isService }, status) {
    const attachment = new Attachment(api, base, id, {
        onOutput: (bytes) => screen.write(bytes),
        onStderr: (text) => screen.write(`\x1b[31m${text}\x1b[39m`),
        onDropped: (count) => screen.noteDropped(count),
        onConnection: (isOpen) => (
            fill(status, isOpen ? badge('following', 'good') : badge('reconnecting…', 'warn'))),
    });
    try {
        do {
            fill(status, statusBadge(await attachment.follow()));
            await sleep(NEXT_RUN_MS, screen.signal);
        } while (isService);
    } catch (error) {
        fill(status, badge(explain(error), 'bad'));
    }
}

/**
 * Fills `place` with a card, until the client's signal aborts.
 * @param {HTMLElement} place
 * @param {import('../../lib/api.js').Api} api
 * @param {string} base
 * @param {{id: string, name: string, isService: boolean}} subject
 * @param {() => void} onClose
 */
export async function showOutput(place, api, base, subject, onClose) {
    const signal = /** @type {AbortSignal} */ (api.signal);
    await loadScreenStyles();
    signal.throwIfAborted();
    const screen = new Screen(signal,
        { disableStdin: true, convertEol: true, cursorInactiveStyle: 'none' });
    const status = h('span', { role: 'status' });
    const close = button('Close the output', onClose,
        { icon: 'close', small: true, kind: 'quiet', iconOnly: true });
    fill(place, h('section', { class: 'card processes-output', 'aria-label': 'Output' },
        h('header', { class: 'card-head' },
            h('h2', { class: 'clip' }, 'Output of ', h('code', null, subject.name)), status, close),
        screen.element));
    screen.open('Output');
    screen.keepFitted();
    close.focus({ preventScroll: true });
    place.scrollIntoView({ block: 'nearest' });
    follow(screen, api, base, subject, status);
}
