// What the list of sessions and a session's own page both show and do.

import { route } from '../lib/api.js';
import { can } from '../lib/auth.js';
import { h } from '../lib/dom.js';
import { formatCount } from '../lib/format.js';
import { href } from '../lib/view.js';
import { confirmDialog, formDialog } from './dialogs.js';
import { toast } from './toasts.js';
import { badge, button, field } from './widgets.js';

/** @typedef {import('../lib/view.js').Session} Session */
/** @typedef {import('../lib/api.js').Api} Api */

/** @type {Record<Session['state'], import('./widgets.js').Tone>} */
const TONES = { running: 'good', paused: 'warn', stopped: 'neutral', ended: 'neutral' };

/** @param {Session} session */
export function nameOf(session) {
    return session.name ?? session.id;
}

/** @param {Session} session */
export function stateBadge({ state, state_reason: reason }) {
    const element = reason === 'crashed' ? badge(reason, 'bad') : badge(state, TONES[state]);
    element.classList.add('dot');
    return element;
}

/** @param {Record<string, string>} labels Each leads to the sessions that have it too. */
export function labelChips(labels) {
    return Object.entries(labels).map(([key, value]) => {
        const label = `${key}=${value}`;
        return h(can('list') ? 'a' : 'span', {
            class: 'badge', title: label, href: can('list') && href(['sessions'], { find: label }),
        }, label);
    });
}

/**
 * @param {Api} api
 * @param {Session} session
 */
async function fork(api, session) {
    const name = h('input', { placeholder: 'Optional', maxlength: 128, spellcheck: 'false' });
    const count = h('input', { type: 'number', min: 1, max: 100, required: true, value: 1 });
    count.oninput = () => {
        name.disabled = count.valueAsNumber > 1;
    };
    /** @type {{sessions: Session[]} | undefined} */
    const made = await formDialog({
        title: `Fork “${nameOf(session)}”`,
        body: [
            h('p', { class: 'muted' },
                'A fork has a copy of the files as they are now, and none of the processes.'),
            h('div', { class: 'fields' }, field('Name', name), field('Copies', count))],
        action: 'Fork',
        submit: () => api.post(route`/v1/sessions/${session.id}/fork`,
            { count: count.valueAsNumber, name: (!name.disabled && name.value.trim()) || null }),
    });
    if (made) {
        toast(`Made ${formatCount(made.sessions.length, 'fork')} of ${nameOf(session)}`);
        const [first, second] = made.sessions;
        location.hash = href(second ? ['sessions'] : ['sessions', first.id]);
    }
}

/**
 * @param {Api} api
 * @param {Session} session
 */
function stop(api, session) {
    return confirmDialog(`Stop “${nameOf(session)}”?`,
        'Its processes end. Its files stay, and it can be resumed.', 'Stop',
        () => api.post(route`/v1/sessions/${session.id}/stop`));
}

/**
 * @param {Api} api
 * @param {Session} session
 */
async function remove(api, session) {
    if (await confirmDialog(`Delete “${nameOf(session)}”?`,
        'Its processes end and its files are erased. This cannot be undone.', 'Delete',
        () => api.delete(route`/v1/sessions/${session.id}`))) {
        toast(`Deleted ${nameOf(session)}`);
    }
}

/**
 * @type {{label: string, icon: import('./icons.js').IconName, states: Session['state'][],
 *   access: import('../lib/auth.js').Access, run: (api: Api, session: Session) => unknown}[]}
 */
const ACTIONS = [
    { label: 'Pause', icon: 'pause', states: ['running'], access: 'work',
        run: (api, { id }) => api.post(route`/v1/sessions/${id}/pause`) },
    { label: 'Resume', icon: 'play', states: ['paused', 'stopped'], access: 'work',
        run: (api, { id }) => api.post(route`/v1/sessions/${id}/resume`) },
    { label: 'Stop', icon: 'stop', states: ['running', 'paused'], access: 'halt', run: stop },
    { label: 'Fork', icon: 'fork', states: ['running', 'paused', 'stopped'], access: 'manage',
        run: fork },
    { label: 'Delete', icon: 'trash', states: ['running', 'paused', 'stopped'], access: 'halt',
        run: remove },
];

/**
 * A button for each thing that the caller may do to the session as it is.
 * @param {Api} api
 * @param {Session} session
 * @param {() => Promise<void>} refresh Runs after each.
 * @param {boolean} [inRow] Gives small ones, whose names say which session they are for.
 */
export function sessionButtons(api, session, refresh, inRow) {
    return ACTIONS.filter(({ states, access }) => (
        states.includes(session.state) && can(access, session))).map(({ label, icon, run }) => (
        button(inRow ? `${label} ${nameOf(session)}` : label, async () => {
            await run(api, session);
            await refresh();
        }, inRow ? { icon, kind: 'quiet', small: true, iconOnly: true } : { icon })));
}
