// A session's terminals, of which one is shown.

import { Api, route } from '../lib/api.js';
import { Attachment } from '../lib/attachment.js';
import { can } from '../lib/auth.js';
import { fill, h, loadStyles, redraw } from '../lib/dom.js';
import { reloadOnEvents } from '../lib/following.js';
import { confirmDialog } from '../ui/dialogs.js';
import { isWayOut } from '../ui/keys.js';
import { commandOf, statusBadge } from '../ui/process-parts.js';
import { loadScreenStyles, Screen } from '../ui/screen.js';
import { emptyState, errorNotice } from '../ui/states.js';
import { toastError } from '../ui/toasts.js';
import { badge, button } from '../ui/widgets.js';

/** @typedef {import('../lib/attachment.js').Process} Process */
/** @typedef {import('../lib/view.js').TabView} TabView */

/** After an ESC, what a terminal says in answer to a program's question, and no key sends. */
const ANSWER = /^(\[[?>]?[\d;]*(\$y|[cnRtIO])$|[\]P].)/;

/**
 * Joins a screen to a terminal, and gives the record once that has ended.
 * @param {Screen} screen
 * @param {string} base
 * @param {Process} process
 * @param {boolean} mayType
 * @param {(isOpen: boolean) => void} onConnection
 */
function join(screen, base, process, mayType, onConnection) {
    const { terminal } = screen;
    // Old output is played at the size that it was written for, and its questions go unanswered:
    // whatever reads the terminal now would take the answers for typing.
    let replaying = true;
    const endReplay = () => {
        if (replaying && mayType) {
            screen.keepFitted((size) => attachment.resize(size));
        }
        replaying = false;
    };
    const attachment = new Attachment(new Api(screen.signal), base, process.id, {
        async onOutput(bytes, offset) {
            await screen.write(bytes);
            if (offset + bytes.length >= process.stdout_bytes) {
                endReplay();
            }
        },
        onStderr: (text) => screen.write(text),
        onDropped: (count) => screen.noteDropped(count),
        onRefused: toastError,
        onConnection,
    });
    const { rows, cols } = process.terminal ?? terminal;
    terminal.resize(cols, rows);
    if (!process.stdout_bytes) {
        endReplay();
    }
    terminal.onData((text) => {
        // A program that asks without end and never reads would fill the browser's memory.
        const isAnswer = text[0] === '\x1b' && ANSWER.test(text.slice(1));
        if (!isAnswer || !(replaying || attachment.isHeldBack)) {
            attachment.send(new TextEncoder().encode(text));
        }
    });
    terminal.onBinary((text) => attachment.send(Uint8Array.from(text, (c) => c.charCodeAt(0))));
    return attachment.follow();
}

class Terminals {
    /** @type {Process[]} */
    all = [];
    chosenId = '';
    shown = new AbortController();
    choices = h('div', { class: 'row grow', role: 'group', 'aria-label': 'Terminals' });
    failure = h('div', { class: 'terminal-failure' });
    body = h('div', { class: 'terminal-body' });
    status = h('span', { role: 'status' });

    /** @param {TabView} view */
    constructor(view) {
        this.view = view;
        this.mayType = can('work', view.session());
        this.newButton = button('New terminal', this.create, { icon: 'plus', small: true });
        this.endButton = button('End', this.end, { icon: 'close', small: true, kind: 'quiet' });
        this.element = h('section', { class: 'card terminal-card' },
            h('header', { class: 'card-head' }, this.choices,
                this.mayType && [this.endButton, this.newButton]),
            this.failure, this.body,
            h('footer', { class: 'row terminal-foot' }, this.status,
                h('span', { class: 'muted small-text wide-only' },
                    h('kbd', null, 'Shift'), ' + ', h('kbd', null, 'Esc'),
                    ' leaves the terminal')));
        this.body.onkeydown = (event) => {
            if (isWayOut(event)) {
                event.preventDefault();
                /** @type {HTMLElement | null} */
                (this.choices.querySelector('[aria-pressed="true"]'))?.focus();
            }
        };
    }

    load = async () => {
        const { api, base } = this.view;
        /** @type {Process[]} */
        const all = await api.all(`${base}/processes`, 'processes', { resume: false });
        this.all = all.filter((process) => process.terminal);
        this.drawChoices();
    };

    reload = async () => {
        await this.load();
        if (!this.chosenId && this.newest() && this.newButton.ariaBusy !== 'true') {
            this.show(this.newest(), false);
        }
    };

    newest() {
        return this.all.findLast((process) => process.status === 'running');
    }

    drawChoices() {
        const listed = this.all.filter(({ id, status }) => (
            status === 'running' || id === this.chosenId));
        redraw(this.choices, [listed.map(({ id }) => id), this.chosenId], () => (
            listed.map((process) => h('button', {
                class: 'button small terminal-choice',
                title: commandOf(process),
                'aria-pressed': process.id === this.chosenId,
                onclick: () => this.show(process, true),
            }, h('span', { class: 'clip' }, commandOf(process)), ' ',
            h('span', { class: 'muted' }, process.pid)))));
    }

    /** @param {string} id Takes away what is shown, and gives the signal of what follows. */
    clear(id) {
        this.shown.abort();
        this.shown = new AbortController();
        this.chosenId = id;
        this.view.setQuery({ id: id || null });
        this.endButton.hidden = true;
        [this.failure, this.body, this.status].forEach((element) => fill(element));
        this.drawChoices();
        return AbortSignal.any([this.view.signal, this.shown.signal]);
    }

    /** @param {AbortSignal} signal */
    openScreen(signal) {
        const screen = new Screen(signal, { disableStdin: !this.mayType });
        screen.element.classList.toggle('unfitted', !this.mayType);
        fill(this.body, screen.element);
        screen.open('Terminal');
        return screen;
    }

    /**
     * @param {Process | undefined} process
     * @param {boolean} takesFocus
     * @param {Process} [record] If none is given, it is read afresh.
     */
    show(process, takesFocus, record) {
        const signal = this.clear(process?.id ?? '');
        this.element.classList.toggle('empty', !process);
        if (!process) {
            fill(this.body, emptyState('terminal', 'No terminal is open', this.mayType
                ? 'One stays open when you leave, and keeps the session awake until it ends.'
                : 'A viewer can watch those that others open.',
            this.mayType && button('Open a terminal', () => this.newButton.click(),
                { kind: 'primary', icon: 'terminal' })));
            return;
        }
        const screen = this.openScreen(signal);
        if (takesFocus) {
            screen.terminal.focus();
        }
        this.follow(screen, async () => record ?? new Api(signal).get(
            this.view.base + route`/processes/${process.id}`, { resume: false }));
    }

    /**
     * @param {Screen} screen
     * @param {() => Promise<Process>} getRecord
     */
    async follow(screen, getRecord) {
        const live = this.mayType ? 'connected' : 'watching';
        try {
            const process = await getRecord();
            this.endButton.hidden = false;
            const ended = await join(screen, this.view.base, process, this.mayType, (isOpen) => (
                fill(this.status, isOpen ? badge(live, 'good') : badge('reconnecting…', 'warn'))));
            fill(this.status, statusBadge(ended));
        } catch (error) {
            if (!screen.signal.aborted) {
                fill(this.status, badge('not connected', 'bad'));
                fill(this.failure, errorNotice(error));
            }
        }
        if (!screen.signal.aborted) {
            screen.terminal.options.disableStdin = true;
            this.endButton.hidden = true;
        }
    }

    /** A screen is opened first, to measure the room. */
    create = async () => {
        const before = this.all.find(({ id }) => id === this.chosenId);
        this.element.classList.remove('empty');
        const screen = this.openScreen(this.clear(''));
        try {
            const process = await this.view.api.post(
                `${this.view.base}/processes`, { terminal: screen.room() });
            this.all = [...this.all.filter(({ id }) => id !== process.id), process];
            this.chosenId = process.id;
            // Nothing of it is old output, so a question that it asks at once gets its answer.
            this.show(process, true, { ...process, stdout_bytes: 0 });
        } catch (error) {
            this.show(before, false);
            throw error;
        }
    };

    end = async () => {
        const path = this.view.base + route`/processes/${this.chosenId}`;
        if (await confirmDialog('End this terminal?', 'All that was started in it is killed.',
            'End it', () => this.view.api.delete(path))) {
            await this.load();
            this.newButton.focus();
            this.show(this.newest(), true);
        }
    };
}

/** @param {TabView} view */
export async function mount(view) {
    const terminals = new Terminals(view);
    await Promise.all([terminals.load(), loadScreenStyles(), loadStyles('tabs/terminal.css')]);
    view.signal.throwIfAborted();
    fill(view.root, terminals.element);
    const asked = terminals.all.find(({ id }) => id === view.query.get('id'));
    // Whoever moves along the tabs by keyboard is not drawn in.
    terminals.show(asked ?? terminals.newest(), !document.querySelector(':focus-visible'));
    reloadOnEvents(view, /^process\./, terminals.reload, toastError);
}
