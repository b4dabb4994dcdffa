// Turns a file's bytes into text, by the same rules as the daemon's text calls.

/** What a person can choose from, since a file does not say which legacy encoding it has. */
export const ENCODINGS = new Map([
    ['utf-8', 'UTF-8'],
    ['utf-16le', 'UTF-16 LE'],
    ['utf-16be', 'UTF-16 BE'],
    ['windows-1252', 'Windows-1252 (Western)'],
    ['macintosh', 'Mac Roman (Western)'],
    ['windows-1250', 'Windows-1250 (Central European)'],
    ['windows-1251', 'Windows-1251 (Cyrillic)'],
    ['koi8-r', 'KOI8-R (Cyrillic)'],
    ['windows-1253', 'Windows-1253 (Greek)'],
    ['windows-1254', 'Windows-1254 (Turkish)'],
    ['windows-1255', 'Windows-1255 (Hebrew)'],
    ['windows-1256', 'Windows-1256 (Arabic)'],
    ['shift_jis', 'Shift JIS (Japanese)'],
    ['euc-jp', 'EUC-JP (Japanese)'],
    ['gb18030', 'GB 18030 (Chinese)'],
    ['big5', 'Big5 (Chinese)'],
    ['euc-kr', 'EUC-KR (Korean)'],
]);

/** @type {[string, number[]][]} */
const MARKS = [
    ['utf-32', [0xff, 0xfe, 0, 0]],
    ['utf-32', [0, 0, 0xfe, 0xff]],
    ['utf-8', [0xef, 0xbb, 0xbf]],
    ['utf-16le', [0xff, 0xfe]],
    ['utf-16be', [0xfe, 0xff]],
];

/**
 * @typedef {object} Decoded
 * @property {string | null} text With LF for every line end and no mark. Null if it is not text.
 * @property {string} encoding
 * @property {string} [doubt] Why there is no text, or why it may be wrong.
 */

/**
 * @param {Uint8Array} bytes
 * @param {{encoding?: string, partial?: boolean}} [options] `partial` says that the file goes on,
 *     perhaps in the middle of a character.
 * @returns {Decoded}
 */
export function decodeText(bytes, { encoding, partial = false } = {}) {
    /** @param {string} label */
    const read = (label) =>
        new TextDecoder(label).decode(bytes, { stream: partial }).replace(/\r\n?/g, '\n');
    const known = encoding ?? MARKS.find(([, mark]) => mark.every((b, i) => bytes[i] === b))?.[0];
    if (known === 'utf-32') {
        const doubt = 'It is UTF-32, which browsers cannot read.';
        return { text: null, encoding: 'utf-8', doubt };
    }
    if (!known && bytes.includes(0)) {
        const doubt = 'It has NUL bytes, so it is binary, or UTF-16 with no byte-order mark.';
        return { text: null, encoding: 'utf-8', doubt };
    }

    const label = known ?? 'utf-8';
    const text = read(label);
    const stray = text.match(/\ufffd/g)?.length ?? 0;
    if (!stray || isValid(bytes, label, partial)) {
        return { text, encoding: label };
    }
    const beyondAscii = text.match(/[\u0080-\u{10ffff}]/gu)?.length ?? 0;
    if (known || stray <= beyondAscii - stray) {
        const doubt = `Each \ufffd stands for bytes that are not ${ENCODINGS.get(label)}.`;
        return { text, encoding: label, doubt };
    }
    const doubt = 'It is not UTF-8, and is read as Windows-1252. ' +
        'If letters look wrong, choose its encoding.';
    return { text: read('windows-1252'), encoding: 'windows-1252', doubt };
}

/**
 * A file may hold U+FFFD itself.
 * @param {Uint8Array} bytes
 * @param {string} label
 * @param {boolean} stream
 */
function isValid(bytes, label, stream) {
    try {
        new TextDecoder(label, { fatal: true }).decode(bytes, { stream });
        return true;
    } catch {
        return false;
    }
}
