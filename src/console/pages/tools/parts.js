// What the parts of the tools' pages share.

import { h } from '../../lib/dom.js';
import { badge } from '../../ui/widgets.js';

/** @typedef {'failed' | 'pending' | 'approved' | 'superseded'} State */
/**
 * @typedef {{
 *   check: string, message: string, line?: number, test?: number, name?: string,
 *   traceback?: string, stdout?: string, stderr?: string,
 * }} Finding
 */
/**
 * One version. In a list it has no code, tests, report and versions.
 * @typedef {{
 *   name: string, tenant: string, version: number, state: State, approved_version: number | null,
 *   latest_version: number, published_by: string, published_at: string,
 *   approved_by: string | null, approved_at: string | null, description: string, language: string,
 *   input_schema: object, requirements: string[], template: string,
 *   network: {allow?: string[]} | null, allowed_roles: string[] | null, code: string,
 *   tests: {input?: object, error?: string}[], versions: {version: number, state: State}[],
 *   report: {summary: string, checks: Record<string, string>, errors: Finding[],
 *     warnings: Finding[]},
 * }} Tool
 */

/** @type {Record<State, import('../../ui/widgets.js').Tone>} */
const TONES = { failed: 'bad', pending: 'warn', approved: 'good', superseded: 'neutral' };

/** @param {State} state */
export function stateBadge(state) {
    return badge(state, TONES[state]);
}

/**
 * A tool's integers have 64 bits. Where the browser can, those that a number would round are kept
 * as they were written, for JSON.stringify().
 * @param {Response} response
 */
export async function exactJson(response) {
    const { rawJSON } = /** @type {any} */ (JSON);
    /** @type {(key: string, value: any, context?: {source: string}) => unknown} */
    const revive = (_, value, context) => (
        context && Number.isInteger(value) && !Number.isSafeInteger(value)
            ? rawJSON(context.source) : value);
    return JSON.parse(await response.text(), revive);
}

/** @param {unknown} value */
export function pretty(value) {
    return JSON.stringify(value, null, 2);
}

/**
 * @param {string} caption
 * @param {string | null | undefined} text Nothing is shown without it.
 */
export function output(caption, text) {
    return Boolean(text) && h('figure', { class: 'catalog-output' },
        h('figcaption', null, caption), h('pre', null, text));
}
