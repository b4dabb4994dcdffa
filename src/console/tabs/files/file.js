// One file, in one of the previews that suit its kind. The address has the preview as `as`, and
// that preview's own settings.

import { extensionOf, kindOf } from '../../formats/kind.js';
import { hasCode } from '../../lib/api.js';
import { can } from '../../lib/auth.js';
import { fill, h } from '../../lib/dom.js';
import { formatBytes } from '../../lib/format.js';
import { errorState, loadingState } from '../../ui/states.js';
import { ago, button } from '../../ui/widgets.js';
import { remove, rename } from './actions.js';
import { download } from './download.js';
import { addressOf, parentOf } from './paths.js';
import { previewHtml } from './preview-html.js';
import { previewImage, previewPages } from './preview-pictures.js';
import { previewMarkdown, previewTable, previewText } from './preview-text.js';

/** @typedef {import('../../lib/view.js').TabView} TabView */
/** @typedef {import('../../lib/dom.js').Child} Child */
/** @typedef {import('./paths.js').Entry} Entry */
/**
 * What a preview is given.
 * @typedef {object} Stage
 * @property {TabView} view
 * @property {Entry} entry
 * @property {AbortSignal} signal Aborts when it is replaced.
 * @property {HTMLElement} controls For it to add its own to.
 * @property {Record<string, string | null>} settings
 * @property {(settings: Record<string, string | null>) => void} keep Puts them in the address.
 * @property {(settings: Record<string, string | null>) => void} change And draws it anew.
 */
/** @typedef {Record<string, (stage: Stage) => Promise<Child>>} Previews The first is usual. */

/** @type {Record<import('../../formats/kind.js').Kind | 'svg', Previews>} */
const PREVIEWS = {
    text: { Text: previewText },
    markdown: { Preview: previewMarkdown, Source: previewText },
    table: { Table: previewTable, Source: previewText },
    image: { Picture: previewImage },
    svg: { Picture: previewImage, Source: previewText },
    html: { Preview: previewHtml, Pages: previewPages, Source: previewText },
    document: { Pages: previewPages },
};

/** @param {Entry} entry */
function summary({ type, size_bytes: size, link_target: target, modified_at: time, owner, mode }) {
    return [type === 'file' ? formatBytes(size) : h('bdi', null, `A symlink to ${target}`),
        ' · ', ago(time), h('span', { class: 'wide-only' }, ` · ${owner} · ${mode}`)];
}

/**
 * @param {TabView} view
 * @param {() => Entry} entry
 */
function actionsOf(view, entry) {
    /** @param {string} path */
    const leaveFor = (path) => location.replace(addressOf(path));
    return [
        can('work', view.session()) && [
            button('Rename this file', async () => {
                const moved = await rename(view, entry());
                return moved && leaveFor(moved.path);
            }, { icon: 'edit', iconOnly: true }),
            button('Delete this file', async () => (
                await remove(view, entry()) && leaveFor(parentOf(entry().path))),
            { icon: 'trash', iconOnly: true })],
        button('Download', () => download(view.base, entry(), false), { icon: 'download' })];
}

/**
 * @param {TabView} view
 * @param {Entry} entry
 * @returns {import('../files.js').Shown}
 */
export function showFile(view, entry) {
    const previews = PREVIEWS[extensionOf(entry.name) === 'svg' ? 'svg' : kindOf(entry.name)];
    const names = Object.keys(previews);
    /** @type {Stage['settings']} */
    const settings = Object.fromEntries(view.query);
    const about = h('span', { class: 'grow muted small-text' });
    const tools = h('div', { class: 'row' });
    const body = h('div', { class: 'files-stage' });
    const tabs = names.map((name) => (
        button(name, () => change({ as: name.toLowerCase() }), { small: true, kind: 'quiet' })));

    /** @type {Stage['keep']} */
    const keep = (more) => view.setQuery(Object.assign(settings, more));
    /** @type {Stage['change']} */
    const change = (more) => {
        keep(more);
        fill(body, loadingState());
        draw();
    };
    let drawn = new AbortController();
    let cutOff = false;
    const draw = async () => {
        drawn.abort();
        drawn = new AbortController();
        const signal = AbortSignal.any([view.signal, drawn.signal]);
        const name = names.find((one) => one.toLowerCase() === settings.as) ?? names[0];
        tabs.forEach((tab, index) => tab.setAttribute('aria-pressed', `${names[index] === name}`));
        fill(about, summary(entry));
        const controls = h('div', { class: 'row' });
        const stage = { view, entry, signal, controls, settings, keep, change };
        cutOff = false;
        const content = await view.refresh().then(() => previews[name](stage)).catch((error) => {
            cutOff = hasCode(error, 'offline');
            return errorState(error, () => change({}));
        });
        if (!signal.aborted) {
            const all = () => [...tools.querySelectorAll('button, select, input')];
            const focused = all().findIndex((one) => one === document.activeElement);
            fill(tools, controls);
            fill(body, content);
            /** @type {HTMLElement | undefined} */ (all()[focused])?.focus();
        }
    };
    change({});

    const update = async () => {
        const now = await view.api.get(`${view.base}/files/stat`, { path: entry.path });
        // A symlink's entry says nothing of its target.
        if (cutOff || now.type === 'symlink' || JSON.stringify(now) !== JSON.stringify(entry)) {
            entry = now;
            draw();
        }
    };
    const content = h('section', { class: 'card files-preview', 'aria-label': 'Preview' },
        h('header', { class: 'card-head' }, about, tools,
            names.length > 1 && h('div', { class: 'files-modes' }, tabs)), body);
    return { actions: actionsOf(view, () => entry), content, update };
}
