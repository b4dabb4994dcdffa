// xterm.js in the console's colours, made fit to show what a hostile program writes.

import { h, loadStyles } from '../lib/dom.js';
import { formatBytes } from '../lib/format.js';
import { onTheme, theme, themeColor } from '../lib/theme.js';
import { FitAddon } from '../vendor/addon-fit.mjs';
import { Terminal } from '../vendor/xterm.mjs';
import { isWayOut } from './keys.js';

const MAX_ROWS = 500;
const MAX_COLS = 1000;
const SCROLLBACK_LINES = 10000;
/** xterm.js lets the page run only between writes. */
const PIECE_BYTES = 1024;
/** The last letters of the sequences that it carries out as many times as they say. */
const REPEATERS = [...'bILMSTZ'];
const HYPERLINK = 8;

const NAMES = ['black', 'red', 'green', 'yellow', 'blue', 'magenta', 'cyan', 'white'];
const PALETTES = {
    light: ['#1b1c22', '#bd2a2a', '#157342', '#8a5700', '#2a56c6', '#9333b8', '#0b7285', '#b9bbc6',
        '#616472', '#d63c3c', '#1a8a50', '#a36a00', '#3d6be0', '#ab47d1', '#0e8aa0', '#e2e3e8'],
    dark: ['#2a2c36', '#ff8f8a', '#5dd197', '#eeb856', '#82aaff', '#d3a0ff', '#62d0dc', '#d0d2db',
        '#7d8091', '#ffaba7', '#85e3b4', '#f6d085', '#a5c2ff', '#e2bfff', '#8fe2eb', '#ffffff'],
};

export function loadScreenStyles() {
    return Promise.all([loadStyles('vendor/xterm.css'), loadStyles('ui/screen.css')]);
}

function colours() {
    const names = [...NAMES, ...NAMES.map((name) => (
        `bright${name[0].toUpperCase()}${name.slice(1)}`))];
    return {
        ...Object.fromEntries(names.map((name, index) => [name, PALETTES[theme()][index]])),
        background: themeColor('--surface'),
        foreground: themeColor('--text'),
        cursor: themeColor('--accent'),
        cursorAccent: themeColor('--surface'),
        selectionBackground: '#7f82f055',
    };
}

export class Screen {
    element = h('div', { class: 'screen' });
    #fitter = new FitAddon();
    /** @type {{piece: Uint8Array, after?: () => void}[]} */
    #queue = [];

    /**
     * @param {AbortSignal} signal
     * @param {import('../vendor/xterm.mjs').ITerminalOptions} options
     */
    constructor(signal, options) {
        this.signal = signal;
        this.terminal = new Terminal({
            fontFamily: getComputedStyle(document.body).getPropertyValue('--mono'),
            fontSize: 13,
            lineHeight: 1.15,
            minimumContrastRatio: 4.5,
            scrollback: SCROLLBACK_LINES,
            theme: colours(),
            ...options,
        });
        const { terminal } = this;
        terminal.loadAddon(this.#fitter);
        // A link's text need not say where it leads, and a count of billions would hang the page.
        terminal.parser.registerOscHandler(HYPERLINK, () => true);
        for (const final of REPEATERS) {
            terminal.parser.registerCsiHandler({ final }, ([count]) => Number(count) > MAX_COLS);
        }
        terminal.attachCustomKeyEventHandler((event) => !this.#isForBrowser(event));
        onTheme(signal, () => {
            terminal.options.theme = colours();
        });
        signal.addEventListener('abort', () => terminal.dispose());
    }

    /** @param {KeyboardEvent} event */
    #isForBrowser(event) {
        const copies = event.ctrlKey && event.key === 'c' && this.terminal.hasSelection();
        if (copies && event.type === 'keydown') {
            // The next Ctrl+C interrupts.
            setTimeout(() => this.terminal.clearSelection());
        }
        return copies || isWayOut(event)
            || Boolean(this.terminal.options.disableStdin && event.key === 'Tab');
    }

    /** @param {string} label The element must be in the document by now. */
    open(label) {
        this.terminal.open(this.element.appendChild(h('div')));
        this.terminal.textarea?.setAttribute('aria-label', label);
    }

    /** The rows and columns that there is room for. */
    room() {
        const { rows, cols } = this.#fitter.proposeDimensions() ?? this.terminal;
        return { rows: Math.min(rows || 1, MAX_ROWS), cols: Math.min(cols || 2, MAX_COLS) };
    }

    /** @param {(size: {rows: number, cols: number}) => void} [onChange] */
    keepFitted(onChange) {
        const observer = new ResizeObserver(() => {
            const size = this.room();
            if (size.rows !== this.terminal.rows || size.cols !== this.terminal.cols) {
                this.terminal.resize(size.cols, size.rows);
                onChange?.(size);
            }
        });
        if (!this.signal.aborted) {
            observer.observe(this.element);
            this.signal.addEventListener('abort', () => observer.disconnect());
        }
    }

    /**
     * @param {Uint8Array | string} data
     * @returns {Promise<void>} Resolves once it has been read, after all that came before.
     */
    write(data) {
        const bytes = typeof data === 'string' ? new TextEncoder().encode(data) : data;
        const wasIdle = !this.#queue.length;
        return new Promise((resolve) => {
            let at = 0;
            do {
                const piece = bytes.subarray(at, at += PIECE_BYTES);
                this.#queue.push({ piece, after: at >= bytes.length ? resolve : undefined });
            } while (at < bytes.length);
            if (wasIdle) {
                this.#feed();
            }
        });
    }

    #feed() {
        if (this.#queue.length && !this.signal.aborted) {
            this.terminal.write(this.#queue[0].piece, () => {
                this.#queue.shift()?.after?.();
                this.#feed();
            });
        }
    }

    /** @param {number} count Of bytes that the session no longer has. */
    noteDropped(count) {
        // CAN ends a sequence whose rest is among them.
        this.write(`\x18\r\n\x1b[0;2m[${formatBytes(count)} of output left out]\x1b[0m\r\n`);
    }
}
