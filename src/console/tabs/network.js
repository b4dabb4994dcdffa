// Where a session may connect, and where it has tried to.

import { can } from '../lib/auth.js';
import { fill, h, loadStyles, redraw } from '../lib/dom.js';
import { formatBytes, formatCount } from '../lib/format.js';
import { confirmDialog, formDialog } from '../ui/dialogs.js';
import { EventLog } from '../ui/event-log.js';
import { toast } from '../ui/toasts.js';
import { badge, button, card, field, select } from '../ui/widgets.js';

/** @typedef {import('../lib/view.js').TabView} TabView */
/** @typedef {import('../ui/event-log.js').AuditEvent} AuditEvent */
/**
 * @typedef {object} Entry
 * @property {'allowed' | 'denied' | 'failed' | 'many'} outcome
 * @property {string} target
 * @property {string} detail
 */

/** @type {Record<string, string>} */
const REASONS = {
    no_rule: 'No rule allows it',
    private_address: 'Its address is not public',
    own_listener: 'It is the daemon',
    other_name: 'It named another host',
    malformed: 'The request cannot be checked',
    too_many: 'Too many connections',
    revoked: 'Its rule was taken away',
    unresolved: 'The name does not resolve',
    unreachable: 'It cannot be reached',
    upstream_refused: 'The upstream proxy refused',
    timeout: 'It did not answer in time',
};
const TONES = /** @type {const} */ (
    { allowed: 'good', denied: 'bad', failed: 'warn', many: 'neutral' });

/**
 * @param {AuditEvent} event
 * @returns {Entry}
 */
function entryOf({ type, data }) {
    if (type === 'network.more') {
        return { outcome: 'many', target: 'Too many to list',
            detail: `${data.allowed} more allowed, ${data.denied} more denied` };
    }
    if (type === 'upstream.called_more') {
        return { outcome: 'many', target: 'Too many to list',
            detail: formatCount(data.count, 'more broker call') };
    }
    if (type.startsWith('upstream.')) {
        return {
            outcome: type === 'upstream.refused' ? 'denied' : data.error ? 'failed' : 'allowed',
            target: [data.method, data.upstream, data.path].filter(Boolean).join(' '),
            detail: `Broker: ${data.error ?? `status ${data.status}`}`,
        };
    }
    return {
        outcome: type === 'network.denied' ? 'denied' : REASONS[data.reason] ? 'failed' : 'allowed',
        target: data.destination,
        detail: REASONS[data.reason] ?? `${data.address ?? 'Connection'}, ${data.reason}`,
    };
}

/** @param {TabView} view */
function mayEdit({ session }) {
    return can('manage', session()) && session().state !== 'ended';
}

/**
 * @param {TabView} view
 * @param {string[]} allow
 */
async function save(view, allow) {
    await view.api.call('PATCH', view.base, { json: { network: { allow } } });
    await view.refresh();
    toast('The rules apply now');
}

/** @param {TabView} view */
function edit(view) {
    let known = view.session().network.allow;
    const text = h('textarea', {
        class: 'mono', rows: 8, spellcheck: 'false', autocapitalize: 'off',
        value: known.join('\n'),
    });
    // Saving replaces all the rules, so it could bring back one that was taken away meanwhile.
    const submit = async () => {
        const before = known;
        await view.refresh();
        known = view.session().network.allow;
        if (String(known) !== String(before)) {
            throw new Error(`The rules were changed meanwhile, to: ${known.join(', ') || 'none'}. `
                + 'Save again to replace them with yours.');
        }
        await save(view, text.value.split(/[\s,]+/).filter(Boolean));
    };
    return formDialog({
        title: 'Where the session may connect',
        body: [field('Rules', text, ['One a line: ',
            ['example.org', '*.example.org:443', '10.1.0.0/16:5432', '@group'].map((rule) => (
                [h('code', null, rule), ', '])),
            'or ', h('code', null, '*'), ' for every public address.']),
        h('p', { class: 'muted' }, 'Connections that are no longer allowed are cut.')],
        action: 'Save',
        submit,
    });
}

/**
 * The session chose the destination's text, which must not read as a wider rule than it seems.
 * @param {TabView} view
 * @param {AuditEvent} event
 */
function allowButton(view, { type, data: { reason, destination } }) {
    if (type !== 'network.denied' || reason !== 'no_rule' || !mayEdit(view)
        || !/^([\w.-]+|\[[\da-f:.]+\])(:\d+)?$/i.test(destination)) {
        return null;
    }
    const element = button('Allow', (event) => {
        event.stopPropagation();
        return confirmDialog(`Allow ${destination}?`, 'The session can then send its data there.',
            'Allow it', async () => {
                await view.refresh();
                await save(view, [...new Set([...view.session().network.allow, destination])]);
            });
    }, { small: true });
    element.value = destination;
    element.hidden = view.session().network.allow.includes(destination);
    return element;
}

/** @param {TabView} view */
function rulesCard(view) {
    const content = h('div', { class: 'stack network-rules' });
    const editButton = button('Edit the rules', () => edit(view), { icon: 'edit', small: true });
    const draw = () => {
        const { network: { allow }, credentials } = view.session();
        editButton.hidden = !mayEdit(view);
        redraw(content, [allow, credentials], () => [
            allow.length
                ? h('ul', { class: 'row', 'aria-label': 'Rules' },
                    allow.map((rule) => h('li', { class: 'mono' }, rule)))
                : h('p', { class: 'muted' }, 'It has no rule, so it can connect to nothing.'),
            credentials.length > 0 && h('p', { class: 'row' },
                h('span', { class: 'muted' }, 'Through the broker:'),
                credentials.map((name) => badge(name, 'accent')))]);
    };
    view.onSession(draw);
    draw();
    return card('Rules', content, editButton);
}

/** @param {TabView} view */
export async function mount(view) {
    const log = new EventLog(view, {
        label: 'Connections',
        columns: [{ title: 'Outcome', class: 'network-outcome' }, 'Destination',
            { title: 'Detail', class: 'wide-only' },
            { title: 'Sent', class: 'number network-bytes wide-only' },
            { title: 'Received', class: 'number network-bytes wide-only' },
            { title: 'Actions', class: 'actions' }],
        cells(event) {
            const { outcome, target, detail } = entryOf(event);
            const bytes = [event.data.sent_bytes, event.data.received_bytes];
            return [badge(outcome, TONES[outcome]), h('span', { class: 'mono' }, target),
                h('span', { class: 'muted' }, detail),
                ...bytes.map((count) => (count ? formatBytes(count) : '')),
                allowButton(view, event)];
        },
        empty: 'None yet. A denial appears at once, and an allowed connection when it ends.',
    });
    const find = h('input', { type: 'search', placeholder: 'Filter', 'aria-label': 'Filter' });
    const only = select([['', 'All'], ['allowed', 'Allowed'], ['denied', 'Denied'],
        ['failed', 'Failed']], { 'aria-label': 'Outcome' });
    find.oninput = only.onchange = () => log.filter((event) => {
        const { outcome, target, detail } = entryOf(event);
        return (!only.value || outcome === only.value)
            && `${target} ${detail}`.toLowerCase().includes(find.value.trim().toLowerCase());
    });
    await Promise.all([log.read(['network', 'upstream']), loadStyles('ui/event-log.css'),
        loadStyles('tabs/network.css')]);
    view.onSession(({ network }) => {
        for (const offer of log.element.querySelectorAll('button')) {
            offer.hidden = network.allow.includes(offer.value);
        }
    });
    fill(view.root, rulesCard(view), h('section', { class: 'card network-log' },
        h('header', { class: 'card-head event-tools' },
            h('h2', null, 'Connections and broker calls'), find, only, log.holdButton),
        log.element));
}
