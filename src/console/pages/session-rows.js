// The table of sessions. A session keeps its row from one poll to the next, and so the focus.

import { fill, h, redraw } from '../lib/dom.js';
import { formatBytes } from '../lib/format.js';
import { usageOf } from '../lib/usage.js';
import { href } from '../lib/view.js';
import { MEASURES, sparkline } from '../ui/graphs.js';
import { labelChips, nameOf, sessionButtons, stateBadge } from '../ui/session-parts.js';
import { ago, badge, table } from '../ui/widgets.js';

/** @typedef {import('../lib/view.js').Session} Session */

const MOST_LABELS = 3;
const COLUMNS = [
    { title: 'Session', class: 'sessions-name' },
    { title: 'State', class: 'sessions-state' },
    { title: 'CPU', class: 'number sessions-cpu' },
    { title: 'Memory', class: 'number sessions-memory' },
    { title: 'Disk', class: 'number sessions-extra' },
    { title: 'Created', class: 'number sessions-extra' },
    { title: 'Actions', class: 'actions' },
];

/**
 * @param {Session} session
 * @param {boolean} withTenant
 */
function nameCell(session, withTenant) {
    const chips = labelChips(session.labels);
    return [
        h('a', { class: 'clip', href: href(['sessions', session.id]) }, nameOf(session)),
        h('div', { class: 'sessions-details' },
            withTenant && badge(session.tenant, 'accent'),
            h('span', { class: 'clip' }, session.template),
            chips.slice(0, MOST_LABELS),
            chips.length > MOST_LABELS && h('span', null, `+${chips.length - MOST_LABELS}`))];
}

/**
 * @param {import('../lib/api.js').Api} api
 * @param {() => Promise<void>} refresh
 */
export function sessionTable(api, refresh) {
    const { element, body, row } = table('Sessions', COLUMNS);
    element.classList.add('sessions-table');
    element.tabIndex = -1;
    element.hidden = true;
    /** @type {Map<string, HTMLTableRowElement>} */
    let rows = new Map();

    /**
     * @param {Session} session
     * @param {boolean} withTenant
     */
    const rowOf = (session, withTenant) => {
        const made = rows.get(session.id) ?? row(COLUMNS.map(() => null));
        const [name, state, cpu, memory, disk, created, actions] = made.cells;
        const samples = usageOf(session.id);
        const hasMemory = session.state === 'running' || session.state === 'paused';
        redraw(name, [session.labels, withTenant], () => nameCell(session, withTenant));
        redraw(state, [session.state, session.state_reason], () => stateBadge(session));
        fill(cpu, hasMemory && sparkline(MEASURES.cpu, session, samples));
        fill(memory, hasMemory && sparkline(MEASURES.memory, session, samples));
        fill(disk, session.state !== 'ended' && formatBytes(session.usage.disk_bytes));
        redraw(created, session.created_at, () => ago(session.created_at));
        redraw(actions, session.state, () => sessionButtons(api, session, refresh, true));
        return made;
    };

    return {
        element,
        /**
         * @param {Session[]} sessions
         * @param {boolean} withTenant
         */
        update(sessions, withTenant) {
            const wanted = new Map(sessions.map((one) => [one.id, rowOf(one, withTenant)]));
            const focused = body.contains(document.activeElement) ? document.activeElement : null;
            rows.forEach((old, id) => wanted.has(id) || old.remove());
            rows = wanted;
            [...rows.values()].forEach((one, index) => {
                if (body.children[index] !== one) {
                    body.insertBefore(one, body.children[index] ?? null);
                }
            });
            if (focused instanceof HTMLElement && focused !== document.activeElement) {
                (focused.isConnected ? focused : element).focus({ preventScroll: true });
            }
        },
    };
}
