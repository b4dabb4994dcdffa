// The skills that the tenant can give its sessions: the list, or at #/skills/NAME one of them.

import { can } from '../lib/auth.js';
import { poll } from '../lib/connection.js';
import { fill, h, loadStyles, redraw } from '../lib/dom.js';
import { formatBytes, formatCount } from '../lib/format.js';
import { href } from '../lib/view.js';
import { emptyState, errorNotice } from '../ui/states.js';
import { ago, badge, button, pageHead, table } from '../ui/widgets.js';
import { originBadge, publish } from './skills/parts.js';

/** @typedef {import('./skills/parts.js').Skill} Skill */

const POLL_MS = 5000;
const COLUMNS = [
    { title: 'Skill', class: 'catalog-name' },
    'From',
    { title: 'Size', class: 'number muted wide-only' },
    { title: 'Published', class: 'muted wide-only' },
];

/** @param {Skill} skill */
function cellsOf(skill) {
    const { name, warnings } = skill;
    return [
        [h('a', { href: href(['skills', name]) }, name), ' ',
            warnings.length > 0 && badge(formatCount(warnings.length, 'warning'), 'warn'),
            h('p', { class: 'catalog-description' }, skill.description)],
        originBadge(skill), formatBytes(skill.size_bytes), ago(skill.published_at)];
}

/** @param {import('../lib/view.js').View} view */
export async function mount(view) {
    await loadStyles('pages/catalog.css');
    if (view.path.length) {
        return (await import('./skills/skill.js')).showSkill(view);
    }
    const { api, root, signal } = view;
    const find = h('input', {
        type: 'search', placeholder: 'Find a skill', 'aria-label': 'Find a skill',
        value: view.query.get('find') ?? '',
    });
    const failure = h('div', { class: 'catalog-slot' });
    const list = h('div');
    /** @type {Skill[]} */
    let skills = [];
    const draw = () => {
        const wanted = find.value.trim().toLowerCase();
        const found = skills.filter(({ name, description }) => (
            `${name} ${description}`.toLowerCase().includes(wanted)));
        redraw(list, [found, wanted], () => (found.length
            ? table('Skills', COLUMNS, found.map(cellsOf)).element
            : emptyState('book', wanted ? 'No skill matches' : 'No skills yet')));
    };
    const update = async () => {
        skills = await api.all('/v1/skills', 'skills');
        fill(failure);
        draw();
    };
    find.oninput = () => {
        view.setQuery({ find: find.value || null });
        draw();
    };
    await update();
    fill(root, pageHead('Skills', 'Instructions and scripts that a session gets in /mnt/skills.',
        [find, can('manage')
            && button('Publish', () => publish(api), { icon: 'upload', kind: 'primary' })]),
    failure, list);
    poll(signal, POLL_MS, update, (error) => fill(failure, errorNotice(error)));
}
