// One version of a skill. The address has its digest as `version`, and `shared` as the API does.

import { route } from '../../lib/api.js';
import { can } from '../../lib/auth.js';
import { fill, h } from '../../lib/dom.js';
import { formatBytes, formatCount, MIB } from '../../lib/format.js';
import { href } from '../../lib/view.js';
import { confirmDialog } from '../../ui/dialogs.js';
import { icon } from '../../ui/icons.js';
import { markdown } from '../../ui/markdown.js';
import { sourceView } from '../../ui/source.js';
import { notice } from '../../ui/states.js';
import { toast } from '../../ui/toasts.js';
import { ago, badge, button, card, copyButton, facts, pageHead } from '../../ui/widgets.js';
import { originBadge, publish, warningsNotice } from './parts.js';

/**
 * @typedef {import('./parts.js').Skill & {
 *   body: string, front_matter: Record<string, unknown>,
 *   files: {path: string, size_bytes: number, executable: boolean}[],
 *   versions: {digest: string, published_at: string}[],
 * }} WholeSkill
 */

/** Parsing more would hold the page up. */
const MOST_MARKDOWN_LENGTH = MIB / 4;

/** @param {string} digest */
function shorten(digest) {
    return digest.replace('sha256:', '').slice(0, 12);
}

/**
 * @param {import('../../lib/api.js').Api} api
 * @param {WholeSkill} skill
 * @param {boolean} whole Or else only this version.
 */
async function remove(api, { name, digest, shared }, whole) {
    const what = whole ? name : `version ${shorten(digest)} of ${name}`;
    const text = `${whole ? 'All its versions go' : 'It goes'}${
        shared ? ', for every tenant' : ''}. Sessions that have it keep their copy.`;
    if (await confirmDialog(`Delete ${what}?`, text, 'Delete', () => (
        api.delete(route`/v1/skills/${whole ? name : `${name}@${digest}`}`, { shared })))) {
        toast(`Deleted ${what}`);
        location.hash = href(['skills']);
    }
}

/** @param {WholeSkill} skill A model reads the source, of which Markdown does not draw all. */
function bodyCard({ body }) {
    if (body.length > MOST_MARKDOWN_LENGTH) {
        return card('SKILL.md', h('pre', null, body));
    }
    const drawn = markdown(body);
    const holder = h('div', null, drawn);
    const toggle = button('Source', () => {
        toggle.ariaPressed = String(drawn.isConnected);
        fill(holder, drawn.isConnected ? sourceView(body) : drawn);
    }, { icon: 'code', kind: 'quiet', small: true });
    toggle.ariaPressed = 'false';
    return card('SKILL.md', holder, toggle);
}

/** @param {WholeSkill} skill */
function about(skill) {
    const matter = Object.entries(skill.front_matter)
        .filter(([key]) => key !== 'name' && key !== 'description');
    return facts([
        ['Digest', [h('code', null, shorten(skill.digest)),
            copyButton('Copy the name with its digest', `${skill.name}@${skill.digest}`)]],
        ['Published', ago(skill.published_at)],
        ['Size', formatBytes(skill.size_bytes)],
        ...matter.map(([key, value]) => /** @type {[string, string]} */ (
            [key, typeof value === 'string' ? value : JSON.stringify(value)])),
    ]);
}

/** @param {WholeSkill} skill */
function versions({ name, digest, shared, versions: all }) {
    return h('ul', { class: 'catalog-rows' }, all.map((version, index) => h('li', null,
        h('a', {
            class: 'mono',
            href: href(['skills', name], { version: version.digest, shared: shared || null }),
            'aria-current': version.digest === digest ? 'page' : null,
        }, shorten(version.digest)),
        !index && badge('newest', 'good'),
        h('span', { class: 'catalog-end' }, ago(version.published_at)))));
}

/** @param {WholeSkill} skill */
function files(skill) {
    return h('ul', { class: 'catalog-rows' }, skill.files.map((file) => h('li', null,
        icon(file.executable ? 'terminal' : 'file'),
        h('bdi', { title: file.executable && 'Executable' }, file.path),
        h('span', { class: 'catalog-end' }, formatBytes(file.size_bytes)))));
}

/** @param {import('../../lib/view.js').View} view */
export async function showSkill({ api, root, path: [name], query }) {
    const version = query.get('version');
    /** @type {WholeSkill} */
    const skill = await api.get(route`/v1/skills/${version ? `${name}@${version}` : name}`,
        { shared: query.get('shared') });
    document.title = `${skill.name} · Skills · hutch`;
    const deletes = skill.source === 'api' && can(skill.shared ? 'host' : 'manage');
    fill(root,
        pageHead([h('a', { class: 'catalog-up', href: href(['skills']) }, 'Skills', icon('next')),
            skill.name, ' ', originBadge(skill)], null,
        deletes && [button('New version', () => publish(api, skill), { icon: 'upload' }),
            button('Delete', () => remove(api, skill, true), { icon: 'trash' })]),
        h('p', { class: 'catalog-lead' }, skill.description),
        skill.digest !== skill.versions[0]?.digest && notice('This is not the newest version.'),
        warningsNotice(skill.warnings),
        h('div', { class: 'catalog-columns' },
            bodyCard(skill),
            h('div', { class: 'stack' },
                card('About', about(skill)),
                card(formatCount(skill.files.length, 'file'), files(skill)),
                card('Versions', versions(skill), deletes && skill.versions.length > 1 && button(
                    'Delete this version', () => remove(api, skill, false),
                    { kind: 'quiet', small: true })))));
}
