// A session's part of the audit log, live.

import { fill, h, loadStyles } from '../lib/dom.js';
import { formatBytes, formatDuration } from '../lib/format.js';
import { EventLog } from '../ui/event-log.js';
import { toastError } from '../ui/toasts.js';
import { badge, select } from '../ui/widgets.js';

/** @typedef {import('../ui/event-log.js').AuditEvent} AuditEvent */

/** @type {[string, string][]} */
const KINDS = [['', 'All kinds'], ['session', 'Session'], ['exec', 'Commands'], ['code', 'Code'],
    ['process', 'Processes'], ['file', 'Files'], ['network', 'Network'], ['upstream', 'Broker'],
    ['link', 'Links'], ['desktop', 'Desktop'], ['agent', 'Sub-agents'], ['snapshot', 'Snapshots'],
    ['request', 'Refusals']];
const SUMMARY_FIELDS = 5;
/** These say little at a glance. */
const LEFT_OUT = /(_id|_sha256|digest)$/;

/** @param {AuditEvent} event */
function toneOf({ type, data }) {
    if (/denied|refused|failed/.test(type)) {
        return 'bad';
    }
    return data.error || data.exit_code ? 'warn' : 'neutral';
}

/** @param {AuditEvent} event */
function summary({ data }) {
    return Object.entries(data)
        .filter(([name, value]) => !LEFT_OUT.test(name) && value !== false && value !== ''
            && typeof value !== 'object')
        .slice(0, SUMMARY_FIELDS)
        .map(([name, value]) => {
            const text = name.endsWith('_bytes') ? formatBytes(value)
                : name.endsWith('_ms') ? formatDuration(value) : String(value);
            const label = name.replace(/_(bytes|ms)$/, '').replaceAll('_', ' ');
            return [h('span', { class: 'events-fact' },
                h('span', { class: 'muted' }, label), ' ', text), ' '];
        });
}

/** @param {import('../lib/view.js').TabView} view */
export async function mount(view) {
    const log = new EventLog(view, {
        label: 'Events',
        columns: [{ title: 'Type', class: 'events-type' }, 'Summary',
            { title: 'By', class: 'events-actor wide-only' }],
        cells: (event) => [badge(event.type, toneOf(event)),
            h('div', { class: 'clip' }, summary(event)),
            h('div', { class: 'clip muted', title: event.actor }, event.actor ?? 'hutch')],
        empty: 'There are none yet. They appear as they happen.',
    });
    const kind = select(KINDS, { 'aria-label': 'Kind', value: view.query.get('kind') ?? '' });
    kind.selectedIndex = Math.max(kind.selectedIndex, 0);
    const find = h('input', {
        type: 'search', placeholder: 'Filter', 'aria-label': 'Filter',
        value: view.query.get('find'),
    });
    const remember = () => view.setQuery({ kind: kind.value || null, find: find.value || null });
    const read = () => log.read(kind.value ? [kind.value] : []);
    const filter = () => {
        const text = find.value.trim().toLowerCase();
        log.filter(({ type, actor, data }) => (
            JSON.stringify([type, actor, data]).toLowerCase().includes(text)));
        remember();
    };
    find.oninput = filter;
    kind.onchange = () => read().then(remember, toastError);
    await Promise.all([read(), loadStyles('ui/event-log.css'), loadStyles('tabs/events.css')]);
    filter();
    fill(view.root, h('section', { class: 'card' },
        h('header', { class: 'card-head event-tools' },
            h('h2', null, 'Events'), find, kind, log.holdButton),
        log.element));
}
