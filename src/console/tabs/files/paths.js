// Paths in a session, and their addresses in the console.

import { h } from '../../lib/dom.js';
import { currentAddress, href } from '../../lib/view.js';
import { icon } from '../../ui/icons.js';

/**
 * @typedef {{
 *   path: string, name: string, type: 'file' | 'directory' | 'symlink' | 'other',
 *   size_bytes: number, mode: string, owner: string, modified_at: string, link_target?: string,
 * }} Entry
 */

/**
 * An absolute path with no `.` or `..`.
 * @param {string} directory
 * @param {string} path
 */
export function join(directory, path) {
    const names = [];
    for (const name of `${path.startsWith('/') ? '' : directory}/${path}`.split('/')) {
        if (name === '..') {
            names.pop();
        } else if (name && name !== '.') {
            names.push(name);
        }
    }
    return `/${names.join('/')}`;
}

/** @param {string} path */
export function parentOf(path) {
    return join(path, '..');
}

/**
 * @param {string} path
 * @param {import('../../lib/api.js').Query} [more]
 */
export function addressOf(path, more) {
    return href(currentAddress().path, { path, ...more });
}

/**
 * @param {import('../../lib/view.js').TabView} view
 * @param {string} path
 */
export function breadcrumb(view, path) {
    const names = path.split('/').filter(Boolean);
    const steps = names.map((name, index) => [h('span', { 'aria-hidden': true }, '/'),
        index === names.length - 1 ? h('bdi', { 'aria-current': 'page' }, name)
            : h('a', { href: addressOf(`/${names.slice(0, index + 1).join('/')}`) },
                h('bdi', null, name))]);
    const { workdir } = view.session();
    return h('nav', { class: 'files-path', 'aria-label': 'Path' },
        h('a', { href: addressOf('/'), 'aria-label': 'The root', title: 'The root' }, icon('box')),
        steps,
        !`${path}/`.startsWith(`${workdir}/`)
            && h('a', { class: 'badge', href: addressOf(workdir) }, 'Back to the workdir'));
}
