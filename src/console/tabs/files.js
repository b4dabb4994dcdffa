// A session's files. The address's `path` is a directory to list or a file to show.

import { hasCode } from '../lib/api.js';
import { fill, h, loadStyles } from '../lib/dom.js';
import { emptyState, errorState } from '../ui/states.js';
import { followChanges } from './files/changes.js';
import { showDirectory } from './files/directory.js';
import { breadcrumb, join } from './files/paths.js';
import { transfersPanel } from './files/transfers.js';

/** @typedef {import('../lib/view.js').TabView} TabView */
/** @typedef {import('./files/paths.js').Entry} Entry */
/**
 * What is at the path, on the page.
 * @typedef {object} Shown
 * @property {import('../lib/dom.js').Child} actions
 * @property {import('../lib/dom.js').Child} content
 * @property {() => Promise<void>} update Reads it again.
 */

/**
 * @param {TabView} view
 * @param {Entry} entry
 */
async function isDirectory({ api, base }, { type, path }) {
    if (type !== 'symlink') {
        return type === 'directory';
    }
    return api.get(`${base}/files/list`, { path, limit: 1 }).then(() => true, (error) => {
        if (hasCode(error, 'invalid_argument', 'conflict')) {
            return false;
        }
        throw error;
    });
}

/**
 * @param {TabView} view
 * @param {Entry} entry
 * @returns {Promise<Shown>}
 */
async function show(view, entry) {
    if (await isDirectory(view, entry)) {
        return showDirectory(view, entry);
    }
    if (entry.type === 'other') {
        const content = emptyState('file', 'Not a regular file',
            'It is a device, a socket or a FIFO.');
        return { actions: null, content, update: async () => {} };
    }
    return (await import('./files/file.js')).showFile(view, entry);
}

/** @param {TabView} view */
export async function mount(view) {
    const { api, base, root, query } = view;
    const path = join(view.session().workdir, query.get('path') ?? '');
    // If the session was paused since the last poll, this ends the view before it could wake it.
    await Promise.all([view.refresh(), loadStyles('tabs/files.css')]);
    view.signal.throwIfAborted();
    const panel = transfersPanel(view);
    /** @type {Shown} */
    let shown;
    try {
        shown = await show(view, await api.get(`${base}/files/stat`, { path }));
    } catch (error) {
        if (!hasCode(error, 'not_found', 'forbidden', 'invalid_argument', 'conflict')) {
            throw error;
        }
        // With the breadcrumb, there is a way out.
        fill(root, h('div', { class: 'row files-bar' }, breadcrumb(view, path)), panel,
            errorState(error));
        return;
    }
    const { control, failure } = followChanges(view, path, shown.update);
    fill(root,
        h('div', { class: 'row files-bar' }, breadcrumb(view, path),
            h('div', { class: 'row' }, control, shown.actions)),
        failure, panel, shown.content);
}
