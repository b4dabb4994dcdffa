// The text and tables of a piece of HTML. The browser never parses it: tags from a short list are
// built anew, with no attribute but a cell's span, and all else is text or is left out.

import { h } from '../../lib/dom.js';

const KEPT = new Set(['b', 'blockquote', 'br', 'caption', 'code', 'dd', 'del', 'div', 'dl', 'dt',
    'em', 'h1', 'h2', 'h3', 'h4', 'h5', 'h6', 'hr', 'i', 'li', 'ol', 'p', 'pre', 'small', 'strong',
    'sub', 'sup', 'table', 'tbody', 'td', 'tfoot', 'th', 'thead', 'tr', 'u', 'ul']);
const EMPTY = new Set(['br', 'hr']);
/** Their content is not for reading. */
const SKIPPED = new Set(['script', 'style', 'svg', 'template', 'title']);
/** @type {Record<string, string[]>} A start tag ends these, where the end tags were left out. */
const ENDS = {
    td: ['td', 'th'], th: ['td', 'th'], tr: ['td', 'th', 'tr'], li: ['li'], p: ['p'],
    tbody: ['td', 'th', 'tr', 'thead'],
};
const ENTITIES = new Map(Object.entries({
    amp: '&', lt: '<', gt: '>', quot: '"', apos: '\'', nbsp: '\xa0', times: '×', hellip: '…',
    ndash: '–', mdash: '—', deg: '°', plusmn: '±', copy: '©', euro: '€',
}));
const MAX_CHARACTERS = 1000000;
const MAX_TOKENS = 80000;
const MAX_DEPTH = 32;
const MAX_SPAN = 1000;
const MAX_SLOTS = 200000;
/** Any piece may have this many, and one more for each of its characters. */
const FREE_SLOTS = 5000;
/** Each can start a row, since a browser makes one up for cells that have none. */
const ROW_STARTS = new Set(['caption', 'tbody', 'tfoot', 'thead', 'tr']);
// No part can pass a "<", so that no input takes more than linear time.
const TOKEN = /<(\/?)([a-z][a-z\d-]*)([\s/][^<>]*)?>|<![^<>]*>|[^<]+|</gi;

/** @param {string} text */
function decode(text) {
    return text.replace(/&(#x[\da-f]{1,6}|#\d{1,7}|[a-z]{2,8});/gi, (whole, name) => {
        const point = name[0] === '#' ? Number(`0${name.slice(1)}`) : NaN;
        return point <= 0x10ffff ? String.fromCodePoint(point) : ENTITIES.get(name) ?? whole;
    });
}

/** @param {string} attributes */
function spansOf(attributes) {
    return Object.fromEntries([...attributes.matchAll(/\b(colspan|rowspan)=["']?(\d+)/g)]
        .map(([, name, count]) => [name, Math.min(Number(count), MAX_SPAN)]));
}

/**
 * A browser lays out each slot of a table's rows and columns, and spans or one long row make
 * millions out of a short text. This reckons them from above, as if all were one table.
 */
class Grid {
    #rows = 1;
    #columns = 0;
    /** @type {Map<HTMLElement, number>} */
    #widths = new Map();
    /** The columns that cells of earlier rows take up. */
    #carried = 0;
    /** @type {number[]} How many of those are free again, by row. */
    #freed = [];

    get slots() {
        return this.#rows * this.#columns;
    }

    /**
     * @param {HTMLElement} parent
     * @param {HTMLElement} element
     */
    add(parent, element) {
        if (ROW_STARTS.has(element.localName)) {
            this.#carried -= this.#freed[++this.#rows] ?? 0;
        } else if (element instanceof HTMLTableCellElement) {
            const { colSpan, rowSpan } = element;
            const width = (this.#widths.get(parent) ?? this.#carried) + colSpan;
            this.#widths.set(parent, width);
            this.#columns = Math.max(this.#columns, width);
            // A span of 0 lasts to the end.
            const end = rowSpan && this.#rows + rowSpan;
            this.#freed[end] = (this.#freed[end] ?? 0) + colSpan;
            this.#carried += colSpan;
        }
    }
}

/**
 * @param {string} html
 * @returns {{element: HTMLElement, isWhole: boolean}} It is not whole if more than looks is lost.
 */
export function sketchHtml(html) {
    /** @type {HTMLElement[]} */
    const open = [h('div', { class: 'code-sketch' })];
    let isWhole = html.length <= MAX_CHARACTERS;
    let skipping = '';
    let count = 0;
    const grid = new Grid();
    const mostSlots = Math.min(FREE_SLOTS + html.length, MAX_SLOTS);
    for (const [token, slash, tag, rest] of html.slice(0, MAX_CHARACTERS).matchAll(TOKEN)) {
        const name = tag?.toLowerCase();
        if (skipping) {
            skipping = slash && name === skipping ? '' : skipping;
        } else if (!name) {
            open[open.length - 1].append(token.startsWith('<!') ? '' : decode(token));
        } else if (slash) {
            const index = open.findLastIndex((element) => element.localName === name);
            open.length = index > 0 ? index : open.length;
        } else if (KEPT.has(name) && open.length < MAX_DEPTH) {
            while (ENDS[name]?.includes(open[open.length - 1].localName)) {
                open.pop();
            }
            const element = h(/** @type {'div'} */ (name), spansOf(rest ?? ''));
            grid.add(open[open.length - 1], element);
            open[open.length - 1].append(element);
            open.push(...(EMPTY.has(name) ? [] : [element]));
        } else {
            skipping = SKIPPED.has(name) && !rest?.endsWith('/') ? name : '';
            isWhole &&= name === 'style' || name === 'span';
        }
        if (++count > MAX_TOKENS || grid.slots > mostSlots) {
            return { element: open[0], isWhole: false };
        }
    }
    return { element: open[0], isWhole };
}
