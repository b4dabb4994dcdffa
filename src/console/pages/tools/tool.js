// One version of a tool. The page stays with the version that it first showed, and that is the one
// which it approves, whatever is published meanwhile.

import { route } from '../../lib/api.js';
import { caller, can } from '../../lib/auth.js';
import { poll } from '../../lib/connection.js';
import { fill, h, redraw } from '../../lib/dom.js';
import { formatCount } from '../../lib/format.js';
import { href } from '../../lib/view.js';
import { confirmDialog, formDialog } from '../../ui/dialogs.js';
import { icon } from '../../ui/icons.js';
import { sourceView } from '../../ui/source.js';
import { errorNotice, notice } from '../../ui/states.js';
import { toast } from '../../ui/toasts.js';
import { ago, badge, button, card, facts, pageHead } from '../../ui/widgets.js';
import { exactJson, output, pretty, stateBadge } from './parts.js';
import { trialForm } from './trial.js';

/** @typedef {import('./parts.js').Tool} Tool */
/** @typedef {import('../../lib/view.js').View} View */

const POLL_MS = 5000;

/** @param {Tool} tool Gives it only if it is not the caller's. */
function otherTenant({ tenant }) {
    return tenant === caller.tenant ? null : tenant;
}

/** @param {Tool} tool */
function isAllowed({ allowed_roles: roles }) {
    return !roles || roles.includes(caller.role);
}

/** @param {Tool} tool */
function networkOf({ network }) {
    return network ? network.allow?.join(', ') || 'None' : 'The template’s';
}

/**
 * @param {View} view
 * @param {Tool} tool
 */
async function approve({ api }, tool) {
    const { name, version, approved_version: before, report: { warnings } } = tool;
    const done = await formDialog({
        title: `Approve version ${version} of ${name}?`,
        body: [
            h('p', null, `From now on every call of ${name} runs this version`,
                before ? `, in place of version ${before}.` : '.'),
            facts([['Template', tool.template], ['Network', networkOf(tool)]]),
            warnings.length > 0
                && notice(`Its checks gave ${formatCount(warnings.length, 'warning')}.`, 'warn')],
        action: 'Approve',
        submit: () => api.call('POST', route`/v1/tools/${name}/approve`,
            { query: { tenant: otherTenant(tool) }, json: { version } }),
    });
    if (done) {
        toast(`Approved version ${version} of ${name}`);
    }
}

/**
 * @param {View} view
 * @param {Tool} tool
 */
async function remove({ api }, tool) {
    const tenant = otherTenant(tool);
    if (await confirmDialog(`Delete ${tool.name}?`,
        'All its versions go, and calls of it fail. This cannot be undone.', 'Delete',
        () => api.delete(route`/v1/tools/${tool.name}`, { tenant }))) {
        toast(`Deleted ${tool.name}`);
        location.hash = href(['tools'], { tenant });
    }
}

/**
 * @param {import('./parts.js').Finding} found
 * @param {'warn' | 'bad'} tone
 */
function finding({ check, message, line, test, name, traceback, stdout, stderr }, tone) {
    const where = [check, test && `test ${test}`, name, line && `line ${line}`].filter(Boolean);
    return h('div', { class: `catalog-finding ${tone}` },
        h('span', { class: 'muted small-text' },
            `${tone === 'bad' ? 'Error' : 'Warning'} · ${where.join(' · ')}`),
        h('p', null, message),
        output('Traceback', traceback), output('stdout', stdout), output('stderr', stderr));
}

/** @param {Tool} tool */
function report({ report: { summary, checks, errors, warnings } }) {
    return h('div', { class: 'stack' }, h('p', null, summary),
        h('div', { class: 'row' }, Object.entries(checks).map(([check, verdict]) => (
            verdict === 'passed' ? badge(`✓ ${check}`, 'good')
                : badge(`${check} ${verdict}`, verdict === 'failed' ? 'bad' : 'neutral')))),
        errors.map((one) => finding(one, 'bad')), warnings.map((one) => finding(one, 'warn')));
}

/** @param {Tool} tool */
function code({ code: text, report: { errors, warnings } }) {
    /** @type {Map<number, 'warn' | 'bad'>} */
    const tones = new Map();
    warnings.forEach(({ line }) => line && tones.set(line, 'warn'));
    errors.forEach(({ line }) => line && tones.set(line, 'bad'));
    return text ? sourceView(text, tones)
        : h('p', { class: 'muted' }, 'It held a secret, so it was not kept.');
}

/** @param {Tool} tool */
function side(tool) {
    /** @type {(time: string, actor: string | null) => import('../../lib/dom.js').Child} */
    const when = (time, actor) => [ago(time), h('p', { class: 'muted small-text' }, `by ${actor}`)];
    return [
        card('About', facts([
            ['Tenant', tool.tenant],
            ['Language', tool.language],
            ['Template', tool.template],
            ['Network', networkOf(tool)],
            ['Packages', tool.requirements.join(', ') || 'None'],
            ['Callers', (tool.allowed_roles ?? ['agent', 'admin']).join(', ')],
            ['Published', when(tool.published_at, tool.published_by)],
            ['Approved', tool.approved_at ? when(tool.approved_at, tool.approved_by) : 'No'],
        ])),
        card('Versions', h('ul', { class: 'catalog-rows' }, tool.versions.map((one) => h('li', null,
            h('a', {
                href: href(['tools', tool.name],
                    { version: one.version, tenant: otherTenant(tool) }),
                'aria-current': one.version === tool.version ? 'page' : null,
            }, `Version ${one.version}`),
            h('span', { class: 'catalog-end' }, stateBadge(one.state))))))];
}

/**
 * @param {View} view
 * @param {Tool} tool
 * @param {() => Promise<void>} update
 */
function head(view, tool, update) {
    const { name, version, state, latest_version: latest } = tool;
    const list = href(['tools'], { tenant: otherTenant(tool) });
    const approvable = state === 'pending' || state === 'superseded';
    return [
        pageHead([h('a', { class: 'catalog-up', href: list }, 'Tools', icon('next')),
            name, ' ', badge(`v${version}`), ' ', stateBadge(state)], null, [
            can('manage') && (can('tenant') || isAllowed(tool))
                && button('Delete', () => remove(view, tool), { icon: 'trash' }),
            approvable && can('tenant') && button(`Approve version ${version}`,
                () => approve(view, tool).then(update), { icon: 'check', kind: 'primary' })]),
        h('p', { class: 'catalog-lead' }, tool.description),
        latest > version && notice(`This is version ${version}. The newest is ${latest}.`),
        state === 'pending' && !can('tenant') && notice('It waits for an admin’s approval.')];
}

/** @param {Tool} tool Gives why it cannot be tried here, if so. */
function noTrial(tool) {
    if (!can('manage') || otherTenant(tool) || !isAllowed(tool)) {
        return 'This key may not call it.';
    }
    if (tool.state === 'approved') {
        return '';
    }
    return tool.approved_version ? `Calls run version ${tool.approved_version}, not this one.`
        : 'It can be called once a version is approved.';
}

/** @param {View} view */
export async function showTool(view) {
    const { api, root, query, path: [name] } = view;
    const address = { version: query.get('version'), tenant: query.get('tenant') };
    /** @returns {Promise<Tool>} */
    const read = () => api.fetch('GET', route`/v1/tools/${name}`, { query: address })
        .then(exactJson);
    const first = await read();
    address.version = String(first.version);
    view.setQuery(address);
    document.title = `${first.name} · Tools · hutch`;

    const top = h('div', { class: 'stack' });
    const aside = h('div', { class: 'stack' });
    const trial = h('div');
    const failure = h('div', { class: 'catalog-slot' });
    /** @param {Tool} tool */
    const draw = (tool) => {
        const states = [tool.versions, tool.approved_at];
        const why = noTrial(tool);
        fill(failure);
        redraw(top, states, () => head(view, tool, update));
        redraw(aside, states, () => side(tool));
        redraw(trial, why, () => (why ? h('p', { class: 'muted' }, why) : trialForm(view, tool)));
    };
    const update = () => read().then(draw);
    draw(first);
    fill(root, top, failure, h('div', { class: 'catalog-columns' },
        h('div', { class: 'stack' },
            card('Checks', report(first)),
            card('Code', code(first)),
            card('Try it', trial),
            card('Input schema', h('pre', null, pretty(first.input_schema))),
            first.tests.length > 0 && card(formatCount(first.tests.length, 'test'),
                h('pre', null, pretty(first.tests)))),
        aside));
    poll(view.signal, POLL_MS, update, (error) => fill(failure, errorNotice(error)));
}
