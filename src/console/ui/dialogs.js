// Modal dialogs. The browser keeps the focus inside, closes them on Escape, and gives it back.

import { isAbort } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { errorNotice } from './states.js';
import { toastError } from './toasts.js';
import { button, uniqueId, whileBusy } from './widgets.js';

const LEFT_BEHIND = 'The tab was left, or its session no longer runs. Cancel, and start again.';

/**
 * A form with Cancel and one other button. If `submit` throws, it stays open and shows why.
 * @template T
 * @param {object} options
 * @param {string} options.title
 * @param {import('../lib/dom.js').Child} options.body
 * @param {string} options.action The button's label.
 * @param {() => T | Promise<T>} options.submit
 * @param {boolean} [options.danger] Then Cancel has the focus.
 * @param {boolean} [options.wide]
 * @returns {Promise<T | undefined>} What `submit` gave, or undefined if it was cancelled.
 */
export function formDialog({ title, body, action, submit, danger, wide }) {
    const id = uniqueId();
    const failure = h('div', { class: 'dialog-failure' });
    const cancel = button('Cancel', () => dialog.close());
    const go = button(action, 'submit', { kind: danger ? 'danger' : 'primary' });
    const form = h('form', null,
        h('h2', { id }, title), h('div', { class: 'dialog-body stack' }, body), failure,
        h('footer', { class: 'row' }, cancel, go));
    const dialog = h('dialog', { class: wide && 'wide', 'aria-labelledby': id }, form);
    cancel.autofocus = Boolean(danger);
    document.body.append(dialog);
    dialog.showModal();
    return new Promise((resolve) => {
        /** @type {T | undefined} */
        let result;
        dialog.onclose = () => {
            dialog.remove();
            resolve(result);
        };
        form.onsubmit = (event) => {
            event.preventDefault();
            whileBusy(go, async () => {
                fill(failure);
                result = await submit();
                dialog.close();
            }).catch((error) => (dialog.open
                ? fill(failure, errorNotice(isAbort(error) ? LEFT_BEHIND : error))
                : toastError(error)));
        };
    });
}

/**
 * Asks before something that cannot be undone.
 * @param {string} title
 * @param {import('../lib/dom.js').Child} text
 * @param {string} action
 * @param {() => unknown} [work] Done before it closes, so that a failure is shown in it.
 */
export async function confirmDialog(title, text, action, work) {
    const submit = async () => {
        await work?.();
        return true;
    };
    const body = h('p', null, text);
    return Boolean(await formDialog({ title, body, action, submit, danger: true }));
}
