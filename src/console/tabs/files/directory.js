// One page of a directory. The address has the page's cursor as `after`, and the filter as `find`.

import { kindOf } from '../../formats/kind.js';
import { can } from '../../lib/auth.js';
import { h, redraw } from '../../lib/dom.js';
import { formatBytes, formatCount } from '../../lib/format.js';
import { icon } from '../../ui/icons.js';
import { emptyState } from '../../ui/states.js';
import { toastError } from '../../ui/toasts.js';
import { ago, button, linkButton, table } from '../../ui/widgets.js';
import { makeFolder, remove, rename } from './actions.js';
import { download } from './download.js';
import { addressOf } from './paths.js';
import { acceptUploads } from './upload.js';

/** @typedef {import('../../lib/view.js').TabView} TabView */
/** @typedef {import('./paths.js').Entry} Entry */

const PAGE_SIZE = 200;
const COLUMNS = [
    { title: 'Name', class: 'files-name' },
    { title: 'Size', class: 'number muted' },
    { title: 'Changed', class: 'wide-only muted' },
    { title: 'Owner', class: 'wide-only muted' },
    { title: 'Mode', class: 'wide-only muted' },
    { title: 'Actions', class: 'actions' },
];

/** @type {Map<string, string>} The address of the page before each. A cursor only leads on. */
const earlier = new Map();

/** @param {string} text Gives a glob for the names that hold it, in either case of A to Z. */
function globOf(text) {
    return `*${text.replace(/[a-z]|[*?[\]{},\\]/gi, (character) => (/[a-z]/i.test(character)
        ? `[${character.toLowerCase()}${character.toUpperCase()}]` : `\\${character}`))}*`;
}

/**
 * @param {Entry} entry
 * @returns {import('../../ui/icons.js').IconName}
 */
function iconOf({ type, name }) {
    if (type !== 'file') {
        return /** @type {const} */ ({ directory: 'folder', symlink: 'link', other: 'plug' })[type];
    }
    return /** @type {const} */ ({
        image: 'image', html: 'code', table: 'list', markdown: 'text', document: 'text',
        text: 'file',
    })[kindOf(name)];
}

/**
 * @param {TabView} view
 * @param {Entry} entry
 * @param {() => Promise<void>} update
 */
function cellsOf(view, entry, update) {
    const { name, type } = entry;
    /** @type {(verb: string, icon: import('../../ui/icons.js').IconName,
     *     run: () => unknown) => HTMLElement} */
    const action = (verb, picture, run) => button(`${verb} ${name}`, run,
        { icon: picture, kind: 'quiet', small: true, iconOnly: true });
    const target = entry.link_target && h('span', { class: 'muted' }, ` → ${entry.link_target}`);
    return [
        h('div', { class: `clip files-${type}`, title: name },
            h('a', { href: addressOf(entry.path) }, icon(iconOf(entry)), h('bdi', null, name)),
            target),
        type === 'file' && formatBytes(entry.size_bytes),
        ago(entry.modified_at),
        entry.owner,
        h('code', null, entry.mode),
        [
            (type === 'file' || type === 'directory') && action('Download', 'download',
                () => download(view.base, entry, type === 'directory')),
            can('work', view.session()) && [
                action('Rename', 'edit', async () => await rename(view, entry) && update()),
                action('Delete', 'trash', async () => await remove(view, entry) && update())],
        ],
    ];
}

/**
 * @param {{path: string, find: string | null, after: string | null}} place
 * @param {string | null} next
 * @param {number} count
 */
function pager({ path, find, after }, next, count) {
    const here = addressOf(path, { find, after });
    const onward = next && addressOf(path, { find, after: next });
    if (onward) {
        earlier.set(onward, here);
    }
    const back = earlier.get(here);
    return h('div', { class: 'row' },
        h('span', { class: 'grow muted small-text' }, formatCount(count, 'entry', 'entries'),
            after || next ? ' on this page' : ''),
        after && linkButton(back ? 'Previous page' : 'First page',
            back ?? addressOf(path, { find }), { small: true }),
        onward && linkButton('Next page', onward, { small: true }));
}

/**
 * @param {TabView} view
 * @param {Entry} directory
 * @returns {Promise<import('../files.js').Shown>}
 */
export async function showDirectory(view, directory) {
    const { api, base, query } = view;
    const { path } = directory;
    const writes = can('work', view.session());
    const place = { path, find: query.get('find'), after: query.get('after') };
    const list = h('div', { class: 'stack files-list' });
    const empty = () => (place.find || place.after
        ? emptyState('search', place.after ? 'Nothing more' : 'No name holds that')
        : emptyState('folder', 'This folder is empty', writes && 'Drop files here to upload.'));

    let asked = 0;
    const update = async () => {
        const turn = ++asked;
        const glob = place.find && globOf(place.find);
        /** @type {{entries: Entry[], next_cursor: string | null}} */
        const { entries, next_cursor: next } = await api.get(`${base}/files/list`,
            { path, limit: PAGE_SIZE, cursor: place.after, glob });
        if (turn !== asked) {
            return;
        }
        // Pages come in the order of their names, which only a whole directory can leave.
        if (!next && !place.after) {
            entries.sort((a, b) => Number(b.type === 'directory') - Number(a.type === 'directory')
                || a.name.localeCompare(b.name, undefined, { numeric: true }));
        }
        redraw(list, [entries, next, place], () => [
            entries.length
                ? table('Files', COLUMNS, entries.map((one) => cellsOf(view, one, update))).element
                : h('div', { class: 'card' }, empty()),
            Boolean(entries.length || place.after) && pager(place, next, entries.length)]);
    };
    await update();

    const filter = h('input', {
        type: 'search', class: 'files-filter', placeholder: 'Filter',
        'aria-label': 'Filter by name', maxlength: 200, value: place.find ?? '',
    });
    filter.oninput = () => {
        Object.assign(place, { find: filter.value.replaceAll('/', '') || null, after: null });
        view.setQuery(place);
        view.refresh().then(update).catch(toastError);
    };
    const actions = [
        filter,
        button('Download this folder', () => download(base, directory, true),
            { icon: 'download', iconOnly: true }),
        writes && [
            button('New folder', async () => await makeFolder(view, path) && update(),
                { icon: 'plus' }),
            ...acceptUploads(view, path)],
    ];
    return { actions, content: list, update };
}
