// The small parts that pages share. styles/widgets.css has their looks, and some that need no code.

import { h } from '../lib/dom.js';
import { formatAgo, formatTime } from '../lib/format.js';
import { icon } from './icons.js';
import { toast, toastError } from './toasts.js';

/** @typedef {import('../lib/dom.js').Child} Child */
/** @typedef {import('./icons.js').IconName} IconName */
/** @typedef {'neutral' | 'good' | 'warn' | 'bad' | 'accent'} Tone */
/**
 * @typedef {object} Look
 * @property {IconName} [icon]
 * @property {'primary' | 'danger' | 'quiet'} [kind]
 * @property {boolean} [small]
 * @property {boolean} [iconOnly] The label is then its name and its tooltip.
 * @property {boolean} [disabled]
 */

let lastId = 0;

export function uniqueId() {
    return `part-${++lastId}`;
}

/**
 * @param {string} label
 * @param {Look} look
 * @returns {[import('../lib/dom.js').Attributes, Child]}
 */
function dress(label, { icon: name, kind, small, iconOnly }) {
    const classes = ['button', kind, small && 'small', iconOnly && 'icon-only'].filter(Boolean);
    return [{ class: classes.join(' '), ...(iconOnly && { 'aria-label': label, title: label }) },
        [name && icon(name), !iconOnly && h('span', null, label)]];
}

/**
 * While an async action runs the button is busy, and if that fails a toast says why.
 * @param {string} label
 * @param {((event: MouseEvent) => unknown) | 'submit'} action
 * @param {Look} [look]
 */
export function button(label, action, look = {}) {
    const [attributes, content] = dress(label, look);
    const type = action === 'submit' ? action : 'button';
    const element = h('button', { ...attributes, type, disabled: look.disabled }, content);
    if (action !== 'submit') {
        element.onclick = (event) => whileBusy(element, () => action(event)).catch(toastError);
    }
    return element;
}

/**
 * Does nothing if the control is busy already. It is not disabled, which would lose the focus.
 * @param {HTMLElement} control
 * @param {() => unknown} work
 */
export async function whileBusy(control, work) {
    if (control.ariaBusy === 'true') {
        return;
    }
    control.ariaBusy = 'true';
    try {
        await work();
    } finally {
        control.ariaBusy = null;
    }
}

/**
 * @param {string} label
 * @param {string} href
 * @param {Look} [look]
 */
export function linkButton(label, href, look = {}) {
    const [attributes, content] = dress(label, look);
    return h('a', { ...attributes, href }, content);
}

/**
 * @param {string} label
 * @param {string} text
 */
export function copyButton(label, text) {
    return button(label, async () => {
        if (!navigator.clipboard) {
            throw new Error('The browser lets a page copy only over HTTPS or on localhost.');
        }
        await navigator.clipboard.writeText(text);
        toast('Copied');
    }, { icon: 'copy', kind: 'quiet', small: true, iconOnly: true });
}

/**
 * @param {Child} text
 * @param {Tone} [tone]
 */
export function badge(text, tone = 'neutral') {
    return h('span', { class: `badge ${tone}` }, text);
}

/**
 * A control with its label above, and perhaps a line of help below.
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Child} [help]
 */
export function field(label, control, help) {
    control.id ||= uniqueId();
    if (help) {
        control.setAttribute('aria-describedby', `${control.id}-help`);
    }
    return h('div', { class: 'field' }, h('label', { for: control.id }, label), control,
        help ? h('p', { class: 'help', id: `${control.id}-help` }, help) : null);
}

/**
 * @param {[value: string, label: string][]} choices
 * @param {import('../lib/dom.js').Attributes} [attributes]
 */
export function select(choices, attributes) {
    return h('select', attributes, choices.map(([value, label]) => h('option', { value }, label)));
}

/**
 * A table that scrolls sideways if it must. A column's class goes on its heading and its cells:
 * `number` is set right, `actions` too, and `wide-only` is hidden in a narrow window.
 * @param {string} label
 * @param {(string | {title: string, class: string})[]} columns
 * @param {Child[][]} [rows]
 */
export function table(label, columns, rows = []) {
    const all = columns.map((one) => (typeof one === 'string' ? { title: one, class: null } : one));
    /** @param {Child[]} cells */
    const row = (cells) => h('tr', null,
        cells.map((cell, index) => h('td', { class: all[index]?.class }, cell)));
    const body = h('tbody', null, rows.map(row));
    const headings = all.map((column) => h('th', { scope: 'col', class: column.class },
        h('span', { class: column.class === 'actions' && 'unseen' }, column.title)));
    const element = h('div', { class: 'table card' },
        h('table', { 'aria-label': label }, h('thead', null, h('tr', null, headings)), body));
    return { element, body, row };
}

/** @param {[string, Child][]} pairs Names and their values. */
export function facts(pairs) {
    return h('dl', { class: 'facts' },
        pairs.map(([name, value]) => [h('dt', null, name), h('dd', null, value)]));
}

/**
 * @param {Child} title
 * @param {Child} content
 * @param {Child} [actions]
 */
export function card(title, content, actions) {
    return h('section', { class: 'card' },
        h('header', { class: 'card-head' }, h('h2', null, title), actions),
        h('div', { class: 'card-body' }, content));
}

/**
 * @param {Child} title
 * @param {Child} [summary]
 * @param {Child} [actions]
 */
export function pageHead(title, summary, actions) {
    return h('header', { class: 'page-head' },
        h('div', { class: 'grow' }, h('h1', null, title),
            summary ? h('p', { class: 'muted' }, summary) : null),
        actions ? h('div', { class: 'row' }, actions) : null);
}

/** @param {string} time Shows "5 min ago", which keeps itself true, with the time as a tooltip. */
export function ago(time) {
    return h('time', { class: 'ago', datetime: time, title: formatTime(time) }, formatAgo(time));
}

setInterval(() => {
    for (const element of document.querySelectorAll('time.ago')) {
        element.textContent = formatAgo(/** @type {HTMLTimeElement} */ (element).dateTime);
    }
}, 20000);
