// The API's reference, from the daemon's own OpenAPI document. The address has the search as
// `find`, and as `show` an operation's id or a group's name.

import { fill, h, loadStyles } from '../lib/dom.js';
import { formatCount } from '../lib/format.js';
import { href } from '../lib/view.js';
import { markdown } from '../ui/markdown.js';
import { emptyState } from '../ui/states.js';
import { pageHead } from '../ui/widgets.js';
import { matches, operationsOf } from './reference/openapi.js';
import { drawOperation, unfolding } from './reference/operation.js';

/** @typedef {import('./reference/openapi.js').Part} Part */
/** @typedef {import('./reference/openapi.js').Operation} Operation */

const CONVENTIONS = 'conventions';

/** @param {string} name */
function titleOf(name) {
    return name[0].toUpperCase() + name.slice(1);
}

/**
 * @param {Part} api
 * @param {Operation} operation
 */
function entryOf(api, operation) {
    const { method, path, summary } = operation;
    return unfolding([
        h('span', { class: 'reference-method', 'data-method': method }, method),
        h('code', null, path),
        h('span', { class: 'muted' }, summary.replaceAll('`', ''))],
    () => drawOperation(api, operation), 'reference-entry');
}

/**
 * @param {Part} api
 * @param {Operation[]} operations
 */
function groupsOf(api, operations) {
    /** @type {Map<string, string>} */
    const tags = new Map((api.tags ?? []).map((/** @type {Part} */ t) => [t.name, t.description]));
    return [...new Set([...tags.keys(), ...operations.map(({ tag }) => tag)])].map((name) => {
        const entries = operations.filter(({ tag }) => tag === name)
            .map((operation) => ({ operation, element: entryOf(api, operation) }));
        const element = h('section', { class: 'reference-group', tabindex: -1 },
            h('h2', null, titleOf(name)), markdown(tags.get(name) ?? ''),
            h('div', { class: 'card' }, entries.map((entry) => entry.element)));
        const count = h('span', { class: 'muted' });
        const link = h('a', { href: href(['api'], { show: name }) }, titleOf(name), count);
        return { name, entries, element, count, link };
    });
}

/** @param {import('../lib/view.js').View} view */
export async function mount(view) {
    const [api] = await Promise.all([
        view.api.get('/v1/openapi.json'), loadStyles('pages/reference.css')]);
    const operations = operationsOf(api);
    const groups = groupsOf(api, operations);
    const find = h('input', {
        type: 'search', placeholder: 'Search routes and fields', 'aria-label': 'Search the API',
        value: view.query.get('find') ?? '',
    });
    const conventions = unfolding([h('strong', null, 'Conventions'),
        h('span', { class: 'muted' }, 'Requests, access, replies, streams and limits')],
    () => h('div', { class: 'reference-body' }, markdown(api.info.description ?? '')),
    'card reference-entry');
    const nothing = emptyState('search', 'No route matches');

    let show = view.query.get('show');
    /** @param {string | null} name */
    const keep = (name) => {
        show = name;
        view.setQuery({ find: find.value || null, show });
    };
    /** @type {Map<string, HTMLElement>} */
    const places = new Map([[CONVENTIONS, conventions]]);
    for (const { name, element, entries, link } of groups) {
        places.set(name, element);
        entries.forEach((entry) => places.set(entry.operation.id, entry.element));
        // Following the link would close what is open, and forget the search.
        link.onclick = (event) => {
            if (!event.ctrlKey && !event.metaKey) {
                event.preventDefault();
                keep(name);
                element.scrollIntoView();
                element.focus({ preventScroll: true });
            }
        };
    }
    for (const [name, element] of places) {
        element.addEventListener('toggle', () => {
            const isOpen = element.hasAttribute('open');
            if (isOpen || show === name) {
                keep(isOpen ? name : null);
            }
        });
    }

    const filter = () => {
        for (const { entries, element, link, count } of groups) {
            for (const entry of entries) {
                entry.element.hidden = !matches(api, entry.operation, find.value);
            }
            const found = entries.filter((entry) => !entry.element.hidden).length;
            element.hidden = link.hidden = !found;
            fill(count, found);
        }
        conventions.hidden = Boolean(find.value.trim());
        nothing.hidden = groups.some((group) => !group.element.hidden);
    };
    find.oninput = () => {
        keep(null);
        filter();
    };
    filter();
    fill(view.root,
        pageHead('API', [
            `${formatCount(operations.length, 'route')} of hutch ${api.info.version}. `,
            'The OpenAPI document is at ', h('code', null, '/v1/openapi.json'), '.'], find),
        h('div', { class: 'reference' },
            h('nav', { 'aria-label': 'Groups' }, groups.map((group) => group.link)),
            h('div', { class: 'stack' }, conventions, groups.map((group) => group.element),
                nothing)));

    const wanted = places.get(show ?? '');
    if (wanted instanceof HTMLDetailsElement) {
        wanted.open = true;
    }
    wanted?.scrollIntoView();
}
