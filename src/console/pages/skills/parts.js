// What the list of skills and a skill's own page both show and do.

import { route } from '../../lib/api.js';
import { can } from '../../lib/auth.js';
import { fill, h } from '../../lib/dom.js';
import { formatBytes, MIB } from '../../lib/format.js';
import { href } from '../../lib/view.js';
import { formDialog } from '../../ui/dialogs.js';
import { errorNotice, notice } from '../../ui/states.js';
import { toast } from '../../ui/toasts.js';
import { badge, field } from '../../ui/widgets.js';

/**
 * @typedef {{
 *   name: string, description: string, digest: string, warnings: string[], size_bytes: number,
 *   shared: boolean, source: 'api' | 'file' | 'shipped', published_at: string,
 * }} Skill
 */

const MOST_BYTES = 20 * MIB;

/** @param {Skill} skill */
export function originBadge({ shared, source }) {
    return shared ? badge({ api: 'shared', file: 'operator', shipped: 'shipped' }[source])
        : badge('this tenant', 'accent');
}

/** @param {string[]} warnings */
export function warningsNotice(warnings) {
    return warnings.length > 0 && notice(
        h('ul', { class: 'catalog-lines', 'aria-label': 'Warnings' },
            warnings.map((text) => h('li', null, text))), 'warn');
}

/** @param {HTMLInputElement} picker */
function chosenIn(picker) {
    const file = picker.files?.[0];
    if (file && file.size > MOST_BYTES) {
        throw new Error(`This file has ${formatBytes(file.size)}, and an upload may have ${
            formatBytes(MOST_BYTES)}.`);
    }
    return file;
}

/**
 * Asks for a file, publishes it, and goes to the new version.
 * @param {import('../../lib/api.js').Api} api
 * @param {Skill} [older] The skill of which it is a new version.
 */
export async function publish(api, older) {
    const picker = h('input', { type: 'file', class: 'catalog-picker', required: true });
    const name = h('input', { required: true, maxlength: 64, spellcheck: 'false',
        value: older?.name ?? '' });
    const shared = h('input', { type: 'checkbox', checked: can('host') && older?.shared });
    const verdict = h('div', { class: 'catalog-slot' });
    let suggested = '';
    picker.onchange = async () => {
        fill(verdict);
        try {
            const body = chosenIn(picker);
            const found = body && await api.call('POST', '/v1/skills/validate', { body });
            if (!found || body !== picker.files?.[0]) {
                return;
            }
            if (name.value === suggested) {
                name.value = suggested = found.name ?? '';
            }
            fill(verdict, found.digest ? warningsNotice([...found.errors, ...found.warnings])
                : notice(found.errors.join(' '), 'bad'));
        } catch (error) {
            fill(verdict, errorNotice(error));
        }
    };
    /** @type {Skill | undefined} */
    const skill = await formDialog({
        title: older ? `Publish a new version of ${older.name}` : 'Publish a skill',
        body: [
            field('File', picker,
                'A SKILL.md, or a zip or tar of the skill’s folder, up to 20 MiB.'),
            verdict,
            field('Name', name, 'If a skill has this name, this becomes its newest version.'),
            can('host') && h('label', { class: 'row' }, shared, 'Share it with every tenant')],
        action: 'Publish',
        submit: () => api.call('PUT', route`/v1/skills/${name.value.trim()}`,
            { query: { shared: shared.checked }, body: chosenIn(picker) }),
    });
    if (skill) {
        toast(`Published ${skill.name}`);
        location.hash = href(['skills', skill.name],
            { version: skill.digest, shared: skill.shared || null });
    }
}
