// Asks for a key.

import { hasCode } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { logo, themeSwitch } from '../ui/frame.js';
import { errorNotice, notice } from '../ui/states.js';
import { button, field, whileBusy } from '../ui/widgets.js';

/**
 * @param {HTMLElement} app
 * @param {string} reason Why the last key stopped working, if it did.
 * @param {(key: string) => Promise<void>} enter
 * @param {AbortSignal} signal
 */
export function showSignIn(app, reason, enter, signal) {
    // With no name, the key could not reach a URL even if the form were sent.
    const key = h('input', {
        type: 'password', class: 'mono', required: true, autocomplete: 'off', spellcheck: 'false',
        placeholder: 'hutch_…',
    });
    const message = h('div', { class: 'sign-in-message' },
        reason && notice(`You were signed out. ${sentence(reason)}`, 'warn'));
    const go = button('Sign in', 'submit', { kind: 'primary' });
    const submit = async () => {
        const text = key.value.trim();
        if (!/^[!-~]+$/.test(text)) {
            throw new Error('That is not a key: a key has no spaces, and only ASCII characters.');
        }
        await enter(text);
    };
    const onsubmit = (/** @type {Event} */ event) => {
        event.preventDefault();
        whileBusy(go, submit).catch((error) => {
            // The API's hint for this is about a header, and is meant for programs.
            fill(message, hasCode(error, 'unauthenticated')
                ? notice(sentence(error.message), 'bad') : errorNotice(error));
            key.select();
        });
    };
    document.title = 'Sign in · hutch';
    fill(app, h('main', { class: 'sign-in' },
        h('div', { class: 'sign-in-theme' }, themeSwitch(signal)),
        h('div', { class: 'logo' }, logo()),
        h('form', { class: 'card stack', onsubmit },
            h('h1', null, 'Sign in to the console'),
            message,
            field('Key or session token', key, 'Only this tab keeps it, until you close the tab.'),
            go),
        h('p', { class: 'muted' }, 'The first key is on the daemon’s host:', h('br'),
            h('code', null, 'sudo cat /var/lib/hutch/admin.key'))));
    key.focus();
}
