// The previews that start from a file's text: plain, Markdown and tables.

import { extensionOf } from '../../formats/kind.js';
import { readTable, SEPARATORS } from '../../formats/table.js';
import { decodeText, ENCODINGS } from '../../formats/text.js';
import { h } from '../../lib/dom.js';
import { formatBytes, formatCount, MIB } from '../../lib/format.js';
import { inPieces, sourceView } from '../../ui/source.js';
import { emptyState, notice } from '../../ui/states.js';
import { select } from '../../ui/widgets.js';
import { addressOf, join, parentOf } from './paths.js';
import { openStart, pictureUrl } from './read.js';

/** @typedef {import('./file.js').Stage} Stage */
/** @typedef {import('../../lib/dom.js').Child} Child */

const MOST_TEXT_BYTES = MIB;
const MOST_LINES = 10000;
const MOST_MARKDOWN_BYTES = MIB / 4;
const MOST_PICTURES = 20;
const MOST_ROWS = 1000;
const MOST_COLUMNS = 50;

/** @param {string} what */
function onlyTheStart(what) {
    return notice(`This shows the first ${what}. Download the file for the rest.`);
}

/**
 * A menu for one setting, which shows what was found if nothing was chosen.
 * @param {Stage} stage
 * @param {string} label In lower case it is the setting's name.
 * @param {Map<string, string>} choices
 * @param {string} value
 */
function addMenu({ controls, change }, label, choices, value) {
    const menu = select([...choices], { 'aria-label': label, title: label, value });
    menu.onchange = () => change({ [label.toLowerCase()]: menu.value });
    controls.append(menu);
}

/**
 * @param {Stage} stage
 * @param {number} mostBytes
 */
export async function readText({ view, entry, signal, settings }, mostBytes) {
    const { response, size } = await openStart(view, entry.path, mostBytes, signal);
    const partial = size > mostBytes;
    const encoding = [...ENCODINGS.keys()].find((known) => known === settings.encoding);
    const bytes = new Uint8Array(await response.arrayBuffer());
    return { ...decodeText(bytes, { encoding, partial }), partial };
}

/**
 * @param {Stage} stage
 * @param {number} mostBytes
 * @param {(text: string, partial: boolean) => Child} draw
 * @returns {Promise<Child>}
 */
async function withText(stage, mostBytes, draw) {
    const { text, encoding, doubt, partial } = await readText(stage, mostBytes);
    addMenu(stage, 'Encoding', ENCODINGS, encoding);
    if (text === null) {
        return emptyState('file', 'No preview of this file', doubt);
    }
    if (!text) {
        return emptyState('file', 'This file is empty');
    }
    return /** @type {Child} */ ([doubt && notice(doubt, 'warn'), draw(text, partial)]);
}

/** @param {Stage} stage */
export function previewText(stage) {
    return withText(stage, MOST_TEXT_BYTES, (text, partial) => {
        const lines = text.replace(/\n$/, '').split('\n', MOST_LINES + 1);
        const isLong = lines.length > MOST_LINES;
        return [
            (isLong || partial) && onlyTheStart(
                isLong ? formatCount(MOST_LINES, 'line') : formatBytes(MOST_TEXT_BYTES)),
            sourceView(isLong ? lines.slice(0, MOST_LINES).join('\n') : text)];
    });
}

/** @param {Stage} stage */
export async function previewMarkdown(stage) {
    const { markdown } = await import('../../ui/markdown.js');
    const directory = parentOf(stage.entry.path);
    let pictures = 0;
    /** @type {import('../../ui/markdown.js').Surroundings} */
    const around = {
        linkTo: (path) => addressOf(join(directory, path)),
        async pictureAt(path) {
            if (++pictures > MOST_PICTURES) {
                throw new Error(`Only the first ${MOST_PICTURES} pictures are shown.`);
            }
            return pictureUrl(stage.view, join(directory, path), stage.signal);
        },
    };
    return withText(stage, MOST_MARKDOWN_BYTES, (text, partial) => {
        // Front matter would be read as a rule and a heading.
        const front = /^---[ \t]*\n(?=[\w-]+:)([^]*?)\n---[ \t]*(\n|$)/.exec(text);
        return [partial && onlyTheStart(formatBytes(MOST_MARKDOWN_BYTES)),
            h('article', { class: 'stack files-article' }, front && h('pre', null, front[1]),
                markdown(text.slice(front?.[0].length), around))];
    });
}

/**
 * @param {import('../../formats/table.js').Table} table
 * @param {number} width
 */
function grid({ header, rows }, width) {
    const columns = Array.from({ length: width }, (_, index) => {
        const isNumber = rows.some((row) => row[index])
            && rows.every((row) => /^\s*([-+]?[\d.,]+(e[-+]?\d+)?%?\s*)?$/i.test(row[index] ?? ''));
        return { class: isNumber && 'number' };
    });
    /** @type {(tag: 'th' | 'td', cells: string[]) => HTMLElement[]} */
    const draw = (tag, cells) => columns.map((column, index) => (
        h(tag, column, inPieces(cells[index] ?? ''))));
    return h('div', { class: 'files-grid', tabindex: 0 }, h('table', { 'aria-label': 'Rows' },
        h('thead', null, h('tr', null, h('td'), draw('th', header))),
        h('tbody', null, rows.map((row, index) => (
            h('tr', null, h('th', { scope: 'row' }, index + 1), draw('td', row)))))));
}

/** @param {Stage} stage */
export function previewTable(stage) {
    return withText(stage, MOST_TEXT_BYTES, (text, partial) => {
        const table = readTable(text, {
            maxRows: MOST_ROWS,
            separator: [...SEPARATORS.keys()].find((known) => known === stage.settings.separator),
            usual: extensionOf(stage.entry.name) === 'tsv' ? '\t' : ',',
            partial,
        });
        addMenu(stage, 'Separator', SEPARATORS, table.separator);
        const width = Math.max(table.header.length, ...table.rows.map((row) => row.length));
        const limits = [table.more && formatCount(table.rows.length, 'row'),
            width > MOST_COLUMNS && `${MOST_COLUMNS} of ${formatCount(width, 'column')}`,
        ].filter(Boolean);
        return [
            table.doubt && notice(table.doubt, 'warn'),
            limits.length > 0 && onlyTheStart(limits.join(' and ')),
            table.titles.length > 0 && h('p', { class: 'files-titles' }, table.titles.join('\n')),
            grid(table, Math.min(width, MOST_COLUMNS))];
    });
}
