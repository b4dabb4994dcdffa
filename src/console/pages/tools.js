// The tenant's tools: the list, or at #/tools/NAME one of them. The host's admins may name another
// `tenant` in the address.

import { caller, can } from '../lib/auth.js';
import { poll } from '../lib/connection.js';
import { fill, h, loadStyles, redraw } from '../lib/dom.js';
import { formatCount } from '../lib/format.js';
import { href } from '../lib/view.js';
import { emptyState, errorNotice, notice } from '../ui/states.js';
import { ago, linkButton, pageHead, select, table } from '../ui/widgets.js';
import { stateBadge } from './tools/parts.js';

/** @typedef {import('./tools/parts.js').Tool} Tool */

const POLL_MS = 5000;
const COLUMNS = [
    { title: 'Tool', class: 'catalog-name' },
    'Newest',
    { title: 'Calls run', class: 'muted wide-only' },
    { title: 'Language', class: 'muted wide-only' },
    { title: 'Published', class: 'muted wide-only' },
];

/**
 * @param {Tool[]} tools
 * @param {string | null} tenant
 */
function listOf(tools, tenant) {
    const pending = tools.filter(({ state }) => state === 'pending').length;
    return [
        pending > 0 && notice(`${formatCount(pending, 'tool waits', 'tools wait')} for approval.`,
            'accent'),
        table('Tools', COLUMNS, tools.map((tool) => [
            [h('a', { href: href(['tools', tool.name], { tenant }) }, tool.name),
                h('p', { class: 'catalog-description' }, tool.description)],
            [`v${tool.version} `, stateBadge(tool.state)],
            tool.approved_version ? `v${tool.approved_version}` : 'None',
            tool.language, ago(tool.published_at)])).element];
}

/** @param {import('../lib/view.js').View} view */
async function tenantMenu({ api, query }) {
    const names = can('host') ? (await api.all('/v1/tenants', 'tenants')).map((t) => t.name) : [];
    const menu = select(names.map((name) => [name, name]),
        { 'aria-label': 'Tenant', title: 'Tenant', value: query.get('tenant') ?? caller.tenant });
    menu.onchange = () => {
        location.hash = href(['tools'], { tenant: menu.value });
    };
    return names.length > 1 && menu;
}

/** @param {import('../lib/view.js').View} view */
export async function mount(view) {
    await loadStyles('pages/catalog.css');
    if (view.path.length) {
        return (await import('./tools/tool.js')).showTool(view);
    }
    const { api, root, signal } = view;
    const tenant = view.query.get('tenant');
    const find = h('input', {
        type: 'search', placeholder: 'Find a tool', 'aria-label': 'Find a tool',
        value: view.query.get('find') ?? '',
    });
    const failure = h('div', { class: 'catalog-slot' });
    const list = h('div', { class: 'stack' });
    /** @type {Tool[]} */
    let tools = [];
    const empty = () => (tools.length ? emptyState('search', 'No tool matches')
        : emptyState('tool', 'No tools yet',
            'An agent publishes one through the API. It then waits here for an admin’s approval.',
            linkButton('How to publish one', href(['api'], { show: 'publishTool' }))));
    const draw = () => {
        const wanted = find.value.trim().toLowerCase();
        const found = tools.filter(({ name, description, state }) => (
            `${name} ${description} ${state}`.toLowerCase().includes(wanted)));
        redraw(list, [found, tools.length], () => (found.length ? listOf(found, tenant) : empty()));
    };
    const update = async () => {
        tools = await api.all('/v1/tools', 'tools', { tenant });
        fill(failure);
        draw();
    };
    find.oninput = () => {
        view.setQuery({ tenant, find: find.value || null });
        draw();
    };
    const [menu] = await Promise.all([tenantMenu(view), update()]);
    fill(root, pageHead('Tools', 'Code that is published once, approved, and called by name.',
        [menu, find]), failure, list);
    poll(signal, POLL_MS, update, (error) => fill(failure, errorNotice(error)));
}
