// Reads CSV and TSV for showing. Cells stay as they were written: no number or date is read.

export const SEPARATORS = new Map([
    [',', 'Comma'],
    [';', 'Semicolon'],
    ['\t', 'Tab'],
    ['|', 'Bar'],
]);

const SAMPLE_ROWS = 50;

/**
 * @typedef {object} Table
 * @property {string} separator
 * @property {string[]} titles The lines above the header.
 * @property {string[]} header
 * @property {string[][]} rows
 * @property {boolean} more Whether rows were left out.
 * @property {string} [doubt]
 */

/**
 * @param {string} text With LF for its line ends.
 * @param {{maxRows: number, separator?: string, usual?: string, partial?: boolean}} options
 *     `usual` is the separator that the file's name suggests. `partial` says that the file goes on.
 * @returns {Table}
 */
export function readTable(text, { maxRows, separator, usual = ',', partial = false }) {
    // Excel's way of naming the separator.
    const named = /^sep=([,;\t|])\n/i.exec(text);
    const start = named?.[0].length ?? 0;
    separator ??= named?.[1] ?? findSeparator(text, usual);

    const all = split(text, start, separator, maxRows + SAMPLE_ROWS);
    const cut = partial && !all.more;
    if (cut && all.rows.length > 1 && !text.endsWith('\n')) {
        all.rows.pop();
    }
    const first = findHeader(all.rows);
    const [header = [], ...rows] = all.rows.slice(first);
    /** @type {Table} */
    const table = {
        separator,
        titles: all.rows.slice(0, first).map((row) => row[0]),
        header,
        rows: rows.slice(0, maxRows),
        more: partial || all.more || rows.length > maxRows,
    };
    if (all.badQuote !== undefined && !partial) {
        const line = text.slice(0, all.badQuote).split('\n').length;
        table.doubt = `A quote on line ${line} is not closed at the end of a cell, ` +
            'and is shown as it stands.';
    }
    return table;
}

/**
 * Rows with nothing in them are left out.
 * @param {string} text
 * @param {number} at
 * @param {string} separator
 * @param {number} maxRows
 */
function split(text, at, separator, maxRows) {
    const plain = new RegExp(`[^${separator}\\n]*`, 'y');
    const opening = / *"/y;
    const closing = new RegExp(`" *(?=[${separator}\\n]|$)`, 'y');
    /** @type {(pattern: RegExp, from: number) => string | undefined} */
    const match = (pattern, from) => {
        pattern.lastIndex = from;
        return pattern.exec(text)?.[0];
    };
    /** @type {number | undefined} */
    let badQuote;

    const readCell = () => {
        const opened = match(opening, at);
        if (opened) {
            const from = at + opened.length;
            let to = text.indexOf('"', from);
            while (to >= 0 && text[to + 1] === '"') {
                to = text.indexOf('"', to + 2);
            }
            const closed = to >= 0 && match(closing, to);
            if (closed) {
                at = to + closed.length;
                return text.slice(from, to).replaceAll('""', '"');
            }
            badQuote ??= at;
        }
        const cell = match(plain, at) ?? '';
        at += cell.length;
        return cell;
    };

    /** @type {string[][]} */
    const rows = [];
    while (at < text.length && rows.length < maxRows) {
        const row = [];
        do {
            row.push(readCell());
        } while (text[at++] === separator);
        if (row.some((cell) => cell.trim())) {
            rows.push(row);
        }
    }
    return { rows, more: at < text.length, badQuote };
}

/**
 * The one that cuts the most rows into the same number of cells. So the decimal commas in a file
 * with semicolons lose, since its header has none.
 * @param {string} text
 * @param {string} usual
 */
function findSeparator(text, usual) {
    let best = { separator: usual, score: 0 };
    for (const separator of new Set([usual, ...SEPARATORS.keys()])) {
        const { rows, badQuote } = split(text, 0, separator, SAMPLE_ROWS);
        /** @type {Map<number, number>} */
        const counts = new Map();
        for (const { length } of rows) {
            if (length > 1) {
                counts.set(length, (counts.get(length) ?? 0) + 1);
            }
        }
        const agreeing = Math.max(0, ...counts.values());
        const score = agreeing - (badQuote === undefined ? 0 : 0.5);
        if (agreeing * 2 > rows.length && score > best.score) {
            best = { separator, score };
        }
    }
    return best.separator;
}

/**
 * A title fills only its first cell, above a header that fills several.
 * @param {string[][]} rows
 */
function findHeader(rows) {
    const first = rows.findIndex((row) => row.slice(1).some((cell) => cell.trim()));
    return first > 0 && first <= 10 && first * 2 <= rows.length ? first : 0;
}
