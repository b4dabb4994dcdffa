// Calls a tool with an input that a person types.

import { isAbort, route } from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { formatDuration } from '../../lib/format.js';
import { errorNotice, loadingState, notice } from '../../ui/states.js';
import { badge, button, field } from '../../ui/widgets.js';
import { exactJson, output, pretty } from './parts.js';

/** @param {string} text Gives it back as typed, so that no number is rounded. */
function checkInput(text) {
    let value;
    try {
        value = JSON.parse(text);
    } catch (error) {
        throw new Error(`The input is not JSON: ${/** @type {Error} */ (error).message}`);
    }
    if (!value || typeof value !== 'object' || Array.isArray(value)) {
        throw new Error('The input must be an object, like {"a": 1}.');
    }
    return text;
}

/** @param {any} result */
function drawResult({ ok, status, version, duration_ms: ms, exception, hint, ...result }) {
    /** @param {'stdout' | 'stderr'} name */
    const stream = (name) => output(
        result[`${name}_dropped_bytes`] ? `${name}, without its middle` : name, result[name]);
    return [
        h('div', { class: 'row' }, ok ? badge('returned', 'good')
            : badge(exception ? 'raised' : status.replaceAll('_', ' '), 'bad'),
        h('span', { class: 'muted small-text' }, `Version ${version}, ${formatDuration(ms)}`)),
        ok && output('Output', pretty(result.output)),
        // The traceback is in stderr.
        exception && output('Exception', `${exception.name}: ${exception.message}`),
        hint && notice(hint, 'warn'),
        stream('stdout'), stream('stderr')];
}

/**
 * @param {import('../../lib/view.js').View} view
 * @param {import('./parts.js').Tool} tool
 */
export function trialForm({ api, signal: left }, { name, tests }) {
    const example = tests.find((test) => !test.error)?.input ?? {};
    const input = h('textarea',
        { class: 'mono', rows: 5, spellcheck: 'false', value: pretty(example) });
    const result = h('div',
        { class: 'stack catalog-slot', role: 'status', 'aria-label': 'Result' });
    let calling = new AbortController();
    const cancel = button('Cancel', () => calling.abort());
    cancel.hidden = true;
    const call = button('Call', async () => {
        calling = new AbortController();
        cancel.hidden = false;
        fill(result, loadingState('Running…'));
        try {
            const body = `{"input": ${checkInput(input.value.trim() || '{}')}}`;
            const signal = AbortSignal.any([left, calling.signal]);
            fill(result, drawResult(await exactJson(
                await api.fetch('POST', route`/v1/tools/${name}/call`, { body, signal }))));
        } catch (error) {
            fill(result, isAbort(error) ? notice('The call was cancelled.') : errorNotice(error));
        }
        cancel.hidden = true;
    }, { icon: 'play' });
    return h('div', { class: 'stack' }, field('Input, as JSON', input),
        h('div', { class: 'row' }, call, cancel), result);
}
