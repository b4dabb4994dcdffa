// What stands in the place of content that is not there.

import { hasCode } from '../lib/api.js';
import { caller } from '../lib/auth.js';
import { h } from '../lib/dom.js';
import { icon } from './icons.js';
import { explain } from './toasts.js';
import { button } from './widgets.js';

/** @typedef {import('../lib/dom.js').Child} Child */

export function loadingState(text = 'Loading…') {
    return h('div', { class: 'state loading', role: 'status' }, h('span', { class: 'spinner' }),
        h('p', null, text));
}

/**
 * @param {import('./icons.js').IconName} name
 * @param {string} title
 * @param {Child} [text]
 * @param {Child} [actions]
 */
export function emptyState(name, title, text, actions) {
    return h('div', { class: 'state' }, h('span', { class: 'state-icon' }, icon(name)),
        h('h2', null, title), text ? h('p', null, text) : null,
        actions ? h('div', { class: 'row' }, actions) : null);
}

/** @param {string} [text] */
export function forbiddenState(text) {
    const who = caller.session ? 'A token for one session' : `The role ${caller.role}`;
    return emptyState('lock', 'Not with this key', text ?? `${who} does not allow this.`);
}

/**
 * @param {unknown} error
 * @param {() => unknown} [retry]
 */
export function errorState(error, retry) {
    if (hasCode(error, 'forbidden')) {
        return forbiddenState(explain(error));
    }
    if (hasCode(error, 'offline')) {
        return loadingState('Waiting for the daemon…');
    }
    const element = emptyState('alert', hasCode(error, 'not_found') ? 'Not found' : 'That failed',
        explain(error), retry && button('Try again', retry, { icon: 'refresh' }));
    element.classList.add('failed');
    element.role = 'alert';
    return element;
}

/**
 * A line within a page.
 * @param {Child} text
 * @param {import('./widgets.js').Tone} [tone]
 * @param {Child} [actions]
 */
export function notice(text, tone = 'neutral', actions) {
    return h('div', { class: `notice ${tone}`, role: tone === 'bad' ? 'alert' : null },
        icon(tone === 'bad' || tone === 'warn' ? 'alert' : 'info'),
        h('div', { class: 'grow' }, text), actions);
}

/** @param {unknown} error */
export function errorNotice(error) {
    return notice(explain(error), 'bad');
}
