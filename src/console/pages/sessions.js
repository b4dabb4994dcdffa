// The list of sessions, a page at a time, kept fresh by polling.

import { can } from '../lib/auth.js';
import { isOnline, poll } from '../lib/connection.js';
import { fill, h, loadStyles, redraw } from '../lib/dom.js';
import { formatBytes, MIB } from '../lib/format.js';
import { noteUsage, POLL_MS } from '../lib/usage.js';
import { href } from '../lib/view.js';
import { emptyState, errorNotice } from '../ui/states.js';
import { badge, button, pageHead, select } from '../ui/widgets.js';
import { askForSession } from './new-session.js';
import { sessionTable } from './session-rows.js';

/** @typedef {import('../lib/view.js').View} View */

const PAGE_SIZE = 25;
const HOST_POLL_MS = 10000;
const TYPING_PAUSE_MS = 200;

/** @type {Record<string, [string, [string, string][]]>} Each filter's label and choices. */
const CHOICES = {
    state: ['State', [['', 'Not ended'], ['running', 'Running'], ['paused', 'Paused'],
        ['stopped', 'Stopped'], ['ended', 'Ended']]],
    sort: ['Order', [['', 'Newest first'], ['created', 'Oldest first'], ['memory', 'Most memory'],
        ['cpu', 'Most CPU time'], ['disk', 'Most disk']]],
    tenant: ['Tenants', [['', 'This tenant'], ['*', 'All tenants']]],
};

/**
 * The controls of the filter, which the address remembers.
 * @param {View} view
 * @param {() => void} onChange
 */
function filterBar(view, onChange) {
    const find = h('input', {
        type: 'search', class: 'sessions-find', value: view.query.get('find') ?? '',
        placeholder: 'Name, id or label=value', 'aria-label': 'Find', spellcheck: 'false',
    });
    const selects = Object.entries(CHOICES).filter(([name]) => name !== 'tenant' || can('host'))
        .map(([name, [label, choices]]) => select(choices, { name, 'aria-label': label,
            value: choices.find(([value]) => value === view.query.get(name))?.[0] }));
    const values = () => Object.fromEntries([['find', find.value.trim() || null],
        ...selects.map(({ name, value }) => [name, value || null])]);
    const changed = () => {
        view.setQuery(values());
        onChange();
    };
    let timer = 0;
    find.oninput = () => {
        clearTimeout(timer);
        timer = setTimeout(changed, TYPING_PAUSE_MS);
    };
    selects.forEach((one) => one.addEventListener('change', changed));
    return {
        element: h('div', { class: 'row sessions-filter', role: 'search' }, find, selects),
        query() {
            const { find: text, sort, ...rest } = values();
            return { ...rest, sort: sort ?? 'newest',
                [text?.includes('=') ? 'label' : 'search']: text };
        },
    };
}

/** @param {View} view */
async function hostSummary({ api, signal }) {
    const element = h('span');
    const refresh = async () => {
        const { node, capacity, draining } = await api.get('/v1/info');
        fill(element, `${node} has ${formatBytes(capacity.free_memory_mb * MIB)} of memory and `
            + `${formatBytes(capacity.free_disk_mb * MIB)} of disk free. `,
        draining && badge('Draining: it takes no new sessions', 'warn'));
    };
    await refresh();
    poll(signal, HOST_POLL_MS, refresh);
    return element;
}

/** @param {boolean} isFiltered */
function nothingState(isFiltered) {
    return h('div', { class: 'card' }, isFiltered
        ? emptyState('search', 'No session matches', 'A label must match whole, as key=value.')
        : emptyState('box', 'No sessions yet',
            'Each agent’s computer shows here once it is made.'));
}

/** @param {View} view */
export async function mount(view) {
    const { api, signal } = view;
    /** @type {(string | null)[]} That of each page up to the one that is shown. */
    let cursors = [null];
    let asked = 0;
    const [failure, nothing] = [h('div'), h('div')];
    const pager = h('nav', { class: 'row sessions-pager', 'aria-label': 'More sessions' });
    const showFailure = (/** @type {unknown} */ error) => {
        if (isOnline() && !signal.aborted) {
            fill(failure, errorNotice(error));
        }
    };
    /** @param {(string | null)[]} wanted */
    const turnTo = (wanted) => {
        cursors = wanted;
        return refresh().catch(showFailure);
    };
    const filter = filterBar(view, () => turnTo([null]));
    const list = sessionTable(api, refresh);

    /** @returns {Promise<void>} */
    async function refresh() {
        const turn = ++asked;
        const query = filter.query();
        const { sessions, next_cursor: next } = await api.get('/v1/sessions',
            { ...query, limit: PAGE_SIZE, cursor: cursors.at(-1) });
        if (turn !== asked) {
            return;
        }
        if (!sessions.length && cursors.length > 1) {
            return turnTo(cursors.slice(0, -1));
        }
        const isFiltered = Boolean(query.state || query.label || query.search);
        sessions.forEach(noteUsage);
        fill(failure);
        list.update(sessions, query.tenant === '*');
        list.element.hidden = !sessions.length;
        redraw(nothing, [!sessions.length, isFiltered],
            () => !sessions.length && nothingState(isFiltered));
        redraw(pager, [cursors, next], () => (next || cursors.length > 1) && [
            h('span', { class: 'muted' }, `Page ${cursors.length}`),
            cursors.length > 1 && button('Previous', () => turnTo(cursors.slice(0, -1))),
            next && button('Next', () => turnTo([...cursors, next]))]);
    }

    const create = async () => {
        const made = await askForSession(api);
        if (made) {
            location.hash = href(['sessions', made.id]);
        }
    };
    const [summary] = await Promise.all([hostSummary(view).catch(() => null),
        refresh().catch(showFailure),
        loadStyles('pages/sessions.css'), loadStyles('ui/graphs.css')]);
    fill(view.root,
        pageHead('Sessions', summary,
            can('manage') && button('New session', create, { icon: 'plus', kind: 'primary' })),
        filter.element, h('div', { class: 'stack sessions-list' }, failure, list.element, nothing),
        pager);
    poll(signal, POLL_MS, refresh, showFailure);
}
