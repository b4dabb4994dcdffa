// The session's screen, through noVNC.

import { hasCode } from '../lib/api.js';
import { isPassing, openSocket } from '../lib/attachment.js';
import { can } from '../lib/auth.js';
import { sleep, whenOnline } from '../lib/connection.js';
import { fill, h, loadStyles } from '../lib/dom.js';
import { formDialog } from '../ui/dialogs.js';
import { icon } from '../ui/icons.js';
import { isWayOut } from '../ui/keys.js';
import { emptyState, errorNotice } from '../ui/states.js';
import { badge, button, field } from '../ui/widgets.js';
import RFB from '../vendor/novnc/core/rfb.js';

/** @typedef {import('../lib/view.js').TabView} TabView */

const AGAIN_MS = 1000;
const LEFT_SHIFT = 0xffe1;
const RIGHT_SHIFT = 0xffe2;

/**
 * Throws what the WebSocket would be refused with, which a browser does not tell. Where all else is
 * in order, a plain request is refused only for not being a WebSocket.
 * @param {TabView} view
 */
async function probe({ api, base }) {
    await api.get(`${base}/vnc`, { resume: false }).catch((error) => {
        if (!hasCode(error, 'invalid_argument')) {
            throw error;
        }
    });
}

class Desktop {
    /** @type {RFB | null} */
    rfb = null;
    isLive = false;
    inControl = false;
    status = h('span', { role: 'status' });
    help = h('span', { class: 'grow muted small-text' });
    failure = h('div', { class: 'desktop-failure' });
    screen = h('div', { role: 'application', 'aria-label': 'Desktop' });

    /** @param {TabView} view */
    constructor(view) {
        this.view = view;
        this.mayControl = can('work', view.session());
        this.toggle = button('Take control', () => this.setControl(!this.inControl),
            { icon: 'edit', small: true });
        this.pasteButton = button('Send text', this.sendText, { icon: 'copy', small: true });
        this.element = h('section', { class: 'card desktop-card' },
            h('header', { class: 'card-head' }, this.status, this.help,
                this.mayControl && [this.pasteButton, this.toggle],
                document.fullscreenEnabled && button('Full screen', this.switchFullScreen,
                    { icon: 'external', small: true, kind: 'quiet', iconOnly: true })),
            this.failure, h('div', { class: 'desktop-room' }, this.screen));
        this.screen.addEventListener('keydown', this.onKey, { capture: true });
        this.setControl(false);
        view.signal.addEventListener('abort', () => this.rfb?.disconnect());
        // The connection keeps the session awake, which a tab that nobody sees should not.
        document.addEventListener('visibilitychange',
            () => document.hidden && this.rfb?.disconnect(), { signal: view.signal });
    }

    /** @returns {Promise<void>} */
    switchFullScreen = () => (
        document.fullscreenElement ? document.exitFullscreen() : this.element.requestFullscreen());

    /** The two clipboards are never joined: the session would read all that the person copies. */
    sendText = () => {
        const text = h('textarea', { rows: 4, spellcheck: 'false', autocomplete: 'off' });
        return formDialog({
            title: 'Send text to the desktop',
            body: field('Text', text, 'It goes on the desktop’s clipboard, to be pasted there.'),
            action: 'Send',
            submit: () => {
                if (!this.isLive) {
                    throw new Error('The desktop is not connected.');
                }
                this.rfb?.clipboardPasteFrom(text.value);
            },
        });
    };

    /** @param {KeyboardEvent} event */
    onKey = (event) => {
        if (isWayOut(event)) {
            event.preventDefault();
            event.stopPropagation();
            // The desktop saw Shift go down, and will not see it come up.
            this.rfb?.sendKey(LEFT_SHIFT, 'ShiftLeft', false);
            this.rfb?.sendKey(RIGHT_SHIFT, 'ShiftRight', false);
            this.toggle.focus();
        }
    };

    /** @param {boolean} inControl */
    setControl(inControl) {
        this.inControl = inControl;
        this.pasteButton.hidden = !inControl;
        fill(this.toggle, icon(inControl ? 'eye' : 'edit'),
            inControl ? 'Only watch' : 'Take control');
        this.element.classList.toggle('controlled', inControl);
        fill(this.help, inControl
            ? ['You share the mouse and keys with the agent. ', h('kbd', null, 'Shift'), ' + ',
                h('kbd', null, 'Esc'), ' leaves the desktop.']
            : this.mayControl ? 'You are only watching.' : 'A viewer can only watch.');
        if (this.rfb) {
            this.rfb.viewOnly = !inControl;
            this.rfb.focusOnClick = inControl;
        }
        if (inControl) {
            this.rfb?.focus({ preventScroll: true });
        }
    }

    /** Resolves when the connection is over. */
    connect() {
        const rfb = this.rfb = new RFB(this.screen, openSocket(`${this.view.base}/vnc`));
        rfb.background = 'none';
        rfb.scaleViewport = true;
        rfb.viewOnly = !this.inControl;
        rfb.focusOnClick = this.inControl;
        rfb.addEventListener('connect', () => {
            this.isLive = true;
            fill(this.status, badge('live', 'good'));
            fill(this.failure);
            if (this.inControl && document.activeElement === document.body) {
                rfb.focus({ preventScroll: true });
            }
        });
        // The session could stand in for the server, and ask. There is nothing to give it.
        rfb.addEventListener('credentialsrequired', () => rfb.disconnect());
        return new Promise((resolve) => {
            rfb.addEventListener('disconnect', resolve);
        });
    }

    async keepConnected() {
        const { signal } = this.view;
        fill(this.status, badge('connecting…'));
        while (!signal.aborted) {
            try {
                await whenOnline(signal);
                if (!document.hidden) {
                    await probe(this.view);
                    await this.connect();
                }
            } catch (error) {
                fill(this.failure, !isPassing(error) && errorNotice(error));
            }
            this.rfb = null;
            this.isLive = false;
            fill(this.status, badge('reconnecting…', 'warn'));
            await sleep(AGAIN_MS);
        }
    }
}

/** @param {TabView} view */
export async function mount(view) {
    try {
        await Promise.all([probe(view), loadStyles('tabs/desktop.css')]);
    } catch (error) {
        if (!hasCode(error, 'unsupported')) {
            throw error;
        }
        fill(view.root, emptyState('monitor', 'This session has no desktop', [
            'Its template is ', h('code', null, view.session().template), '. A session from ',
            h('code', null, 'desktop'), ' has a screen with a browser and a terminal.']));
        return;
    }
    view.signal.throwIfAborted();
    const desktop = new Desktop(view);
    fill(view.root, desktop.element);
    desktop.keepConnected();
}
