// What a cell printed, showed and threw. None of it is ever markup on the console's origin.

import { hasCode } from '../../lib/api.js';
import { can } from '../../lib/auth.js';
import { fill, h } from '../../lib/dom.js';
import { inPieces } from '../../ui/source.js';
import { errorNotice, notice } from '../../ui/states.js';
import { button } from '../../ui/widgets.js';
import { sketchHtml } from './sketch.js';

/** @typedef {import('./notebook.js').Bundle} Bundle */
/** @typedef {import('./notebook.js').Cell} Cell */
/** @typedef {import('../../lib/view.js').TabView} TabView */

const PICTURES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];
const PAGE_TTL_S = 600;
const MAX_TEXT_CHARACTERS = 200000;
/** Once a cell's displays have this much HTML, each further one waits to be asked for. */
const MAX_UNASKED_HTML_CHARACTERS = 200000;
// eslint-disable-next-line no-control-regex
const ESCAPES = /\x1b(\[[\d;?]*[a-zA-Z]|\][^\x07\x1b]*(\x07|\x1b\\))/g;

/** @param {string} text Without colour codes, and with the last state of each progress bar. */
function plain(text) {
    return text.replace(ESCAPES, '').split('\n')
        .map((line) => line.split('\r').findLast(Boolean) ?? '').join('\n');
}

/**
 * @param {string} kind
 * @param {string} text
 */
function textBlock(kind, text) {
    const rest = text.length > MAX_TEXT_CHARACTERS ? '…' : '';
    return h('pre', { class: `code-${kind}` },
        inPieces(plain(text.slice(0, MAX_TEXT_CHARACTERS))), rest);
}

/** @param {unknown} form A kernel may give text as a list of lines. */
function textOf(form) {
    if (Array.isArray(form) && form.every((line) => typeof line === 'string')) {
        return form.join('');
    }
    return typeof form === 'string' ? form : JSON.stringify(form, null, 2);
}

/**
 * A link is an origin of its own, so there the page can run.
 * @param {TabView} view
 * @param {string} html
 */
async function framed({ api, base }, html) {
    const path = `/tmp/hutch-display-${crypto.getRandomValues(new Uint32Array(2)).join('')}.html`;
    await api.call('PUT', `${base}/files`, { query: { path }, body: `\ufeff${html}` });
    const { url } = await api.post(`${base}/links`, { path, ttl_s: PAGE_TTL_S });
    return h('iframe', {
        class: 'code-page', title: 'The display as a page', sandbox: 'allow-scripts', src: url,
        referrerpolicy: 'no-referrer',
    });
}

/**
 * @param {TabView} view
 * @param {string} html
 */
function htmlBlock(view, html) {
    const { element, isWhole } = sketchHtml(html);
    const block = h('div', { class: 'code-html' }, element);
    if (!isWhole) {
        block.append(h('p', { class: 'row muted small-text' },
            'Only its text and tables are shown.',
            can('manage', view.session()) && button('Run it as a page',
                async () => fill(block, await framed(view, html)), { small: true })));
    }
    return block;
}

/**
 * @param {TabView} view
 * @param {Bundle} bundle
 */
function bundleBlock(view, bundle) {
    const alt = textOf(bundle['text/plain'] ?? 'A picture').slice(0, 200);
    const picture = PICTURES.find((type) => bundle[type]);
    if (picture) {
        return h('img', { alt, src: `data:${picture};base64,${textOf(bundle[picture])}` });
    }
    // As a picture its scripts do not run, and if it is opened, a data: URL has nobody's origin.
    if (bundle['image/svg+xml']) {
        const bytes = new TextEncoder().encode(textOf(bundle['image/svg+xml']));
        const data = encodeURIComponent(new TextDecoder().decode(bytes));
        return h('img', { alt, src: `data:image/svg+xml,${data}` });
    }
    if (bundle['text/html']) {
        return htmlBlock(view, textOf(bundle['text/html']));
    }
    const form = bundle['text/markdown'] ?? bundle['application/json'] ?? bundle['text/plain'];
    return textBlock('value', textOf(form ?? `[${Object.keys(bundle).join(', ')}]`));
}

/**
 * @param {TabView} view
 * @param {Bundle} bundle
 * @param {{characters: number}} html How much the cell has drawn, which this adds to.
 */
function displayBlock(view, bundle, html) {
    if (!bundle['text/html'] || html.characters < MAX_UNASKED_HTML_CHARACTERS) {
        html.characters += textOf(bundle['text/html'] ?? '').length;
        return bundleBlock(view, bundle);
    }
    const block = h('div', { tabindex: -1 });
    block.append(button('Show this display', () => {
        fill(block, bundleBlock(view, bundle));
        block.focus({ preventScroll: true });
    }, { small: true }));
    return block;
}

/**
 * @param {TabView} view
 * @param {Cell} cell
 */
function ending(view, { result, error }) {
    if (hasCode(error, 'offline')) {
        return notice('The connection to the daemon broke, which cancels a cell.', 'warn');
    }
    if (!result) {
        return error ? errorNotice(error) : null;
    }
    const { value, exception, hint } = result;
    return [value && bundleBlock(view, value),
        exception && textBlock('exception',
            exception.traceback || `${exception.name}: ${exception.message}`),
        result.results_truncated && notice('Some results were too large, and are left out.'),
        result.state_lost && notice('What earlier cells defined is gone.', 'warn'),
        hint && notice(hint)];
}

/**
 * Gives an element and what brings it up to date. What has not changed stays as it is.
 * @param {TabView} view
 * @param {Cell} cell
 */
export function outputsOf(view, cell) {
    const cut = notice('Some of the output is left out.');
    const streamed = h('div', { class: 'code-blocks' });
    const end = h('div', { class: 'code-blocks' });
    const element = h('div', { class: 'code-outputs', role: 'log', 'aria-label': 'Output' },
        cut, streamed, end);
    /** @type {Map<import('./notebook.js').Output, {block: HTMLElement, text: string}>} */
    const drawn = new Map();
    /** @type {unknown} */
    let endedWith = null;
    const html = { characters: 0 };
    const draw = () => {
        for (const [output, { block }] of drawn) {
            if (!cell.outputs.includes(output)) {
                block.remove();
                drawn.delete(output);
            }
        }
        html.characters = drawn.size ? html.characters : 0;
        for (const output of cell.outputs) {
            const known = drawn.get(output) ?? { text: '', block: streamed.appendChild(
                'text' in output ? textBlock(output.type, '')
                    : displayBlock(view, output.bundle, html)) };
            drawn.set(output, known);
            if ('text' in output && output.text !== known.text) {
                const { block } = known;
                const follows = block.scrollTop + block.clientHeight >= block.scrollHeight - 4;
                known.text = output.text;
                fill(block, inPieces(plain(output.text)));
                block.scrollTop = follows ? block.scrollHeight : block.scrollTop;
            }
        }
        if (endedWith !== (cell.result ?? cell.error)) {
            endedWith = cell.result ?? cell.error;
            fill(end, ending(view, cell));
        }
        cut.hidden = !cell.cut;
        element.hidden = !drawn.size && !end.firstChild;
    };
    return { element, draw };
}
