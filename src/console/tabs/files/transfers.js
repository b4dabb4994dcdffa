// Uploads and downloads under way. They outlive a view, so that a person can look around meanwhile.

import { Api } from '../../lib/api.js';
import { onSignOut } from '../../lib/auth.js';
import { fill, h } from '../../lib/dom.js';
import { formatBytes, formatCount } from '../../lib/format.js';
import { icon } from '../../ui/icons.js';
import { explain, toast } from '../../ui/toasts.js';
import { button } from '../../ui/widgets.js';

/** @typedef {import('../../lib/view.js').TabView} TabView */
/**
 * @typedef {object} Transfer
 * @property {'upload' | 'download'} way
 * @property {string} name
 * @property {number} [size] In bytes, if it is known.
 * @property {(signal: AbortSignal, progress: (bytes: number) => void) => Promise<void>} run
 */

/** Of the browser's six connections. */
const AT_ONCE = 2;

/** @type {Map<string, HTMLElement>} By the session's route. */
const lists = new Map();
/** @type {Map<AbortController, HTMLElement>} Those that have not ended, each with its list. */
const open = new Map();
/** @type {(() => Promise<void>)[]} */
const waiting = [];
const uploads = new EventTarget();
let running = 0;
let uploaded = 0;

addEventListener('beforeunload', (event) => open.size && event.preventDefault());
onSignOut(() => {
    open.forEach((_, controller) => controller.abort());
    lists.clear();
});

/** @param {string} base */
function listOf(base) {
    const list = lists.get(base) ?? h('ul');
    lists.set(base, list);
    return list;
}

async function work() {
    running++;
    for (let next; (next = waiting.shift());) {
        await next();
    }
    if (!--running && uploaded) {
        toast(`Uploaded ${formatCount(uploaded, 'file')}`);
        uploaded = 0;
    }
}

/**
 * A transfer resumes its session, so one that has waited would undo a pause or a stop.
 * @param {string} base
 * @param {AbortSignal} signal
 */
async function checkRunning(base, signal) {
    const { state } = await new Api(signal).get(base);
    if (state !== 'running') {
        throw new Error(`The session was ${state} before its turn came.`);
    }
}

/**
 * Its row goes when it has succeeded or been cancelled. One that failed stays, and says why.
 * @param {string} base
 * @param {Transfer} transfer
 */
export function startTransfer(base, { way, name, size, run }) {
    const controller = new AbortController();
    const { signal } = controller;
    const bar = h('progress', { max: size || null, value: size ? 0 : null, 'aria-label': name });
    const status = h('span', { class: 'muted small-text' }, 'Waiting');
    const cancel = button(`Cancel ${name}`, () => controller.abort(),
        { icon: 'close', kind: 'quiet', small: true, iconOnly: true });
    const row = h('li', null, icon(way), h('bdi', { class: 'clip' }, name), bar, status, cancel);
    const list = listOf(base);
    list.append(row);
    open.set(controller, list);
    const end = () => {
        open.delete(controller);
        row.remove();
    };
    signal.onabort = end;

    /** @param {number} bytes */
    const progress = (bytes) => {
        if (size) {
            bar.value = bytes;
        }
        fill(status, formatBytes(bytes), size ? ` of ${formatBytes(size)}` : '');
    };
    const mustWait = running >= AT_ONCE;
    waiting.push(async () => {
        try {
            if (mustWait) {
                await checkRunning(base, signal);
            }
            signal.throwIfAborted();
            progress(0);
            await run(signal, progress);
            end();
            if (way === 'upload') {
                uploaded++;
                uploads.dispatchEvent(new Event(base));
            }
        } catch (error) {
            open.delete(controller);
            bar.replaceWith(h('span', { class: 'files-failed', role: 'alert' }, explain(error)));
            status.remove();
            cancel.ariaLabel = cancel.title = `Dismiss ${name}`;
            if (!signal.aborted && !row.isConnected) {
                toast(`The ${way} of ${name} failed. ${explain(error)}`, 'bad');
            }
        }
    });
    if (!mustWait) {
        work();
    }
}

/**
 * @param {TabView} view
 * @param {() => void} listener
 */
export function onUploaded({ base, signal }, listener) {
    uploads.addEventListener(base, listener, { signal });
}

/** @param {TabView} view It is hidden while it is empty. */
export function transfersPanel({ base }) {
    const list = listOf(base);
    const clear = () => {
        open.forEach((its, controller) => its === list && controller.abort());
        fill(list);
    };
    return h('section', { class: 'card files-transfers', 'aria-label': 'Transfers' }, list,
        h('footer', null, button('Cancel all', clear, { kind: 'quiet', small: true })));
}
