// Cells of Python, JavaScript and bash, which keep their state as in a notebook.

import { fill, h, loadStyles } from '../lib/dom.js';
import { formatDuration } from '../lib/format.js';
import { formDialog } from '../ui/dialogs.js';
import { toast } from '../ui/toasts.js';
import { badge, button, field, select } from '../ui/widgets.js';
import { Cell, notebookOf } from './code/notebook.js';
import { outputsOf } from './code/outputs.js';

/** @typedef {import('../lib/view.js').TabView} TabView */

/** @type {[string, string][]} */
const LANGUAGES = [['python', 'Python'], ['javascript', 'JavaScript'], ['bash', 'bash']];
/** @type {Record<string, string>} */
const EXAMPLES = { python: 'print("hello")', javascript: 'console.log("hello")', bash: 'ls -l' };
const DRAW_EVERY_MS = 60;
const MAX_EDITOR_ROWS = 30;

/** @param {Cell} cell */
function statusOf({ state, result }) {
    if (state !== 'idle') {
        return badge(state, state === 'running' ? 'accent' : 'neutral');
    }
    if (!result) {
        return null;
    }
    const { status, exception, exit_code: code } = result;
    const words = status === 'error' ? exception?.name ?? `exit code ${code}`
        : status.replaceAll('_', ' ');
    return [badge(words, status === 'ok' ? 'good' : 'bad'), ' ',
        h('span', { class: 'muted small-text wide-only' }, formatDuration(result.duration_ms))];
}

/** @param {HTMLTextAreaElement} editor Starts a line that is indented as the one before. */
function breakLine(editor) {
    const before = editor.value.slice(0, editor.selectionStart);
    const line = before.slice(before.lastIndexOf('\n') + 1);
    const indent = line.slice(0, line.length - line.trimStart().length);
    // Unlike setRangeText, this can be undone.
    return document.execCommand('insertText', false, `\n${indent}`);
}

class Page {
    list = h('div', { class: 'stack code-cells' });
    /** @type {Map<Cell, HTMLTextAreaElement>} */
    editors = new Map();

    /** @param {TabView} view */
    constructor(view) {
        this.view = view;
        this.notebook = notebookOf(view.session().id);
        fill(this.list, this.notebook.cells.map((cell) => this.cellElement(cell)));
    }

    add = () => {
        const { cells } = this.notebook;
        const cell = new Cell(cells.at(-1)?.language);
        cells.push(cell);
        this.notebook.save();
        this.list.append(this.cellElement(cell));
        this.editors.get(cell)?.focus();
    };

    /** @param {Cell} cell */
    remove(cell) {
        const { cells } = this.notebook;
        const index = cells.indexOf(cell);
        this.notebook.cancel(cell);
        cells.splice(index, 1);
        this.notebook.save();
        this.list.children[index].remove();
        this.editors.delete(cell);
        this.focusOrAdd(Math.min(index, cells.length - 1));
    }

    /** @param {number} index */
    focusOrAdd(index) {
        const editor = this.editors.get(this.notebook.cells[index]);
        return editor ? editor.focus() : this.add();
    }

    restart = () => {
        const language = select(LANGUAGES, { value: this.notebook.cells.at(-1)?.language });
        return formDialog({
            title: 'Restart an interpreter',
            body: [field('Language', language), h('p', { class: 'muted' },
                'Its variables are lost and what it started is killed, for the agent too.')],
            action: 'Restart it',
            danger: true,
            submit: async () => {
                await this.notebook.restart(language.value);
                toast('The next cell starts afresh');
            },
        });
    };

    /** @param {Cell} cell */
    editor(cell) {
        const editor = h('textarea', {
            class: 'mono code-editor', 'aria-label': 'Code', spellcheck: 'false', wrap: 'off',
            autocapitalize: 'off', autocomplete: 'off', value: cell.code,
        });
        const fit = () => {
            editor.rows = Math.min(editor.value.split('\n').length, MAX_EDITOR_ROWS);
        };
        editor.oninput = () => {
            cell.code = editor.value;
            this.notebook.save();
            fit();
        };
        editor.onkeydown = (event) => {
            if (event.key !== 'Enter' || event.isComposing) {
                return;
            }
            const runs = event.shiftKey || event.ctrlKey || event.metaKey;
            if (runs || breakLine(editor)) {
                event.preventDefault();
            }
            if (runs) {
                this.notebook.run(cell);
            }
            if (event.shiftKey && cell.code.trim()) {
                this.focusOrAdd(this.notebook.cells.indexOf(cell) + 1);
            }
        };
        fit();
        this.editors.set(cell, editor);
        return editor;
    }

    /** @param {Cell} cell */
    cellElement(cell) {
        const { notebook } = this;
        const editor = this.editor(cell);
        const language = select(LANGUAGES, { 'aria-label': 'Language', value: cell.language });
        const count = h('span', { class: 'mono muted code-count' });
        const status = h('span', { class: 'grow clip', role: 'status' });
        const run = button('Run', () => notebook.run(cell), { icon: 'play', small: true });
        const stop = button('Interrupt', () => notebook.interrupt(cell),
            { icon: 'stop', small: true });
        const outputs = outputsOf(this.view, cell);
        let timer = 0;
        const draw = () => {
            timer = 0;
            const hadFocus = [run, stop].some((control) => control === document.activeElement);
            run.hidden = cell.state !== 'idle';
            stop.hidden = !run.hidden;
            if (hadFocus) {
                (run.hidden ? stop : run).focus({ preventScroll: true });
            }
            editor.placeholder = EXAMPLES[cell.language];
            fill(count, `[${cell.result?.execution_count || (run.hidden ? '*' : ' ')}]`);
            fill(status, statusOf(cell));
            outputs.draw();
        };
        language.onchange = () => {
            cell.language = language.value;
            notebook.save();
            draw();
        };
        cell.addEventListener('change', () => {
            timer ||= setTimeout(draw, DRAW_EVERY_MS);
        }, { signal: this.view.signal });
        draw();
        return h('section', { class: 'card code-cell', 'aria-label': 'Cell' },
            h('header', { class: 'code-head' }, count, language, status, run, stop,
                button('Delete the cell', () => this.remove(cell),
                    { icon: 'trash', small: true, kind: 'quiet', iconOnly: true })),
            editor, outputs.element);
    }
}

/** @param {TabView} view */
export async function mount(view) {
    await loadStyles('tabs/code.css');
    const page = new Page(view);
    const { notebook } = page;
    const keys = (/** @type {string} */ first) => (
        [h('kbd', null, first), ' + ', h('kbd', null, 'Enter')]);
    fill(view.root, page.list, h('div', { class: 'row' },
        button('Add a cell', page.add, { icon: 'plus' }),
        button('Run all', () => notebook.cells.forEach((cell) => notebook.run(cell)),
            { icon: 'play' }),
        button('Restart', page.restart, { icon: 'refresh' }),
        h('span', { class: 'grow muted small-text wide-only code-keys' },
            keys('Shift'), ' runs a cell and moves on, and ', keys('Ctrl'), ' stays')));
}
