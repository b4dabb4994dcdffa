// The dialog that creates a session.

import { h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { formDialog } from '../ui/dialogs.js';
import { field, select } from '../ui/widgets.js';

/** @typedef {import('../lib/view.js').Session} Session */
/**
 * @typedef {{name: string, description: string | null, error: string | null,
 *   limits?: Session['limits'], network?: Session['network']}} Template
 */

/** @type {{name: keyof Session['limits'], label: string, min: number, step?: string}[]} */
const LIMITS = [
    { name: 'memory_mb', label: 'Memory, MiB', min: 16 },
    { name: 'cpus', label: 'CPUs', min: 0.01, step: 'any' },
    { name: 'disk_mb', label: 'Disk, MiB', min: 16 },
    { name: 'pids', label: 'Processes', min: 4 },
];

/** @param {string} text */
function linesOf(text) {
    return text.split('\n').map((line) => line.trim()).filter(Boolean);
}

/** @param {string} text */
function parseLabels(text) {
    const labels = new Map();
    for (const line of linesOf(text)) {
        const [, key, value] = /^([^=]+?)\s*=\s*(.*)$/s.exec(line) ?? [];
        if (!key || labels.has(key)) {
            throw new Error(key ? `The label “${key}” is given twice.`
                : `The label “${line}” is not of the form key=value.`);
        }
        labels.set(key, value);
    }
    return Object.fromEntries(labels);
}

/**
 * @param {import('../lib/api.js').Api} api
 * @returns {Promise<Session | undefined>} Undefined if it was cancelled.
 */
export async function askForSession(api) {
    /** @type {Template[]} */
    const templates = await api.all('/v1/templates', 'templates');
    const template = select(templates.map(({ name }) => [name, name]), { value: 'default' });
    const about = h('span');
    const name = h('input',
        { placeholder: 'Optional', maxlength: 128, spellcheck: 'false', autofocus: true });
    const lines = { class: 'mono', rows: 2, spellcheck: 'false' };
    const labels = h('textarea', { ...lines, placeholder: 'job=42' });
    const network = h('textarea', { ...lines, placeholder: 'Nothing is allowed' });
    const limits = LIMITS.map(({ min, step }) => h('input', { type: 'number', min, step }));
    const showTemplate = () => {
        const chosen = templates.find((candidate) => candidate.name === template.value);
        about.textContent = chosen?.error ? sentence(chosen.error) : chosen?.description ?? '';
        // Once the person has typed there, the default no longer shows.
        network.defaultValue = chosen?.network?.allow.join('\n') ?? '';
        limits.forEach((input, index) => {
            input.placeholder = String(chosen?.limits?.[LIMITS[index].name] ?? '');
        });
    };
    template.onchange = showTemplate;
    showTemplate();
    // If a reply is lost, pressing the button again must not make a second session.
    const headers = { 'Idempotency-Key': crypto.getRandomValues(new Uint32Array(4)).join('-') };
    const request = () => ({
        template: template.value,
        name: name.value.trim() || null,
        labels: parseLabels(labels.value),
        limits: Object.fromEntries(limits.flatMap((input, index) => (
            input.value ? [[LIMITS[index].name, input.valueAsNumber]] : []))),
        network: network.value === network.defaultValue
            ? null : { allow: network.value.split(/[\s,]+/).filter(Boolean) },
    });
    return formDialog({
        title: 'New session',
        wide: true,
        body: [
            field('Name', name),
            field('Template', template, about),
            h('div', { class: 'fields' },
                LIMITS.map(({ label }, index) => field(label, limits[index]))),
            field('Labels', labels, 'One key=value on each line.'),
            field('Network', network,
                'Where it may connect. One rule on each line, like *.example.org:443.')],
        action: 'Create',
        submit: () => api.call('POST', '/v1/sessions', { json: request(), headers }),
    });
}
