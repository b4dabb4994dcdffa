// Short messages in a corner, which go by themselves.

import { ApiError, isAbort } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { icon } from './icons.js';

const SHOWN_MS = { good: 4000, bad: 12000 };
const MOST = 3;

/**
 * @param {unknown} error
 * @returns {string} Its message, and its hint if it has one.
 */
export function explain(error) {
    const message = sentence(error instanceof Error ? error.message : String(error));
    return error instanceof ApiError && error.hint ? `${message} ${error.hint}` : message;
}

/**
 * @param {string} text
 * @param {'good' | 'bad'} [tone]
 */
export function toast(text, tone = 'good') {
    const shelf = /** @type {HTMLElement} */ (document.getElementById('toasts'));
    const element = h('div', { class: `toast ${tone}` },
        icon(tone === 'good' ? 'check' : 'alert'),
        h('span', { class: 'grow' }, text),
        h('button', {
            class: 'button quiet small icon-only',
            'aria-label': 'Dismiss',
            onclick: () => element.remove(),
        }, icon('close')));
    shelf.append(element);
    [...shelf.children].slice(0, -MOST).forEach((old) => old.remove());
    setTimeout(() => element.remove(), SHOWN_MS[tone]);
}

/** @param {unknown} error Nothing is shown if the page was only left, or the key has ended. */
export function toastError(error) {
    if (!isAbort(error) && !(error instanceof ApiError && error.status === 401)) {
        toast(explain(error), 'bad');
    }
}
