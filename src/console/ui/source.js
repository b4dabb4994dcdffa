// Text with its lines numbered. Long lines wrap, and characters that would hide or reorder what
// follows them are spelled out, so that a reader sees all that a program would.

import { h, loadStyles } from '../lib/dom.js';

await loadStyles('ui/source.css');

/** Tabs and the joiners, which ordinary writing needs, are left alone. */
const HIDDEN = /((?:(?![\t\u200c\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]){1,100})/u;
/** Past this many they are still spelled out, but cost no element each. */
const MOST_MARKS = 2000;
/** One long run of mixed scripts freezes a browser. A piece ends with a line if it can. */
const PIECE = /[^]{1,2000}$|[^]{0,1999}\n|[^]{1,2000}/gu;

/** @param {string} characters */
function spell(characters) {
    return [...characters].map((character) => (
        `‹U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}›`)).join('');
}

/**
 * A long text in pieces, which are laid out each by itself. It is still copied whole.
 * @param {string} text
 * @param {(piece: string) => string | (string | Node)[]} [draw]
 */
export function inPieces(text, draw = String) {
    const pieces = text.match(PIECE) ?? [];
    return pieces.length < 2 ? draw(text)
        : pieces.map((piece) => h('span', { class: 'source-piece' }, draw(piece)));
}

/**
 * @param {string} text
 * @param {Map<number, 'warn' | 'bad'>} [tones] For lines by their numbers.
 */
export function sourceView(text, tones) {
    const lines = text.replace(/\r?\n$/, '').split(/\r\n?|\n/);
    let marks = 0;
    /** @param {string} line */
    const draw = (line) => {
        const parts = line.split(HIDDEN).map((part, index) => (index % 2 ? spell(part) : part));
        marks += (parts.length - 1) / 2;
        return marks > MOST_MARKS ? parts.join('')
            : parts.map((part, index) => (index % 2 ? h('mark', null, part) : part));
    };
    const element = h('div',
        { class: 'source mono', style: { '--digits': String(String(lines.length).length) } });
    lines.forEach((line, index) => (
        element.append(h('div', { class: tones?.get(index + 1) }, inPieces(line, draw)))));
    return element;
}
