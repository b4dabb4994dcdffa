// One session: its header, and the tab that the address names.

import { ApiError, route } from '../lib/api.js';
import { can } from '../lib/auth.js';
import { poll } from '../lib/connection.js';
import { fill, h, loadStyles, redraw } from '../lib/dom.js';
import { noteUsage, POLL_MS } from '../lib/usage.js';
import { currentAddress, href, mountView } from '../lib/view.js';
import { TABS } from '../routes.js';
import { icon } from '../ui/icons.js';
import { nameOf, sessionButtons, stateBadge } from '../ui/session-parts.js';
import { emptyState, errorNotice, forbiddenState } from '../ui/states.js';
import { button, copyButton } from '../ui/widgets.js';

/** @typedef {import('../lib/view.js').Session} Session */
/** @typedef {import('../lib/view.js').View} View */

/** Holds the session's newest record, and says when there is another. */
class Watch extends EventTarget {
    #asked = 0;
    #answered = 0;

    /**
     * @param {View} view
     * @param {Session} session
     */
    constructor(view, session) {
        super();
        this.view = view;
        this.session = session;
        this.base = route`/v1/sessions/${session.id}`;
        noteUsage(session);
    }

    /** Once it resolves, the record is no older than the call. */
    refresh = async () => {
        const turn = ++this.#asked;
        const session = await this.view.api.get(this.base);
        if (turn > this.#answered) {
            this.#answered = turn;
            this.session = session;
            noteUsage(session);
            this.dispatchEvent(new Event('record'));
        }
    };

    /**
     * @param {AbortSignal} signal
     * @returns {import('../lib/view.js').InSession}
     */
    forTab = (signal) => ({
        base: this.base,
        session: () => this.session,
        refresh: this.refresh,
        onSession: (listener) => (
            this.addEventListener('record', () => listener(this.session), { signal })),
    });
}

/** @param {Watch} watch */
function header(watch) {
    const title = h('div', { class: 'row session-title' });
    const actions = h('div', { class: 'row session-actions' });
    const draw = () => {
        const { session } = watch;
        redraw(title, [session.state, session.state_reason], () => [
            can('list') && [h('a', { href: href(['sessions']), class: 'wide-only' }, 'Sessions'),
                h('span', { class: 'muted wide-only' }, icon('next'))],
            h('h1', { class: 'clip', title: nameOf(session) }, nameOf(session)),
            stateBadge(session),
            copyButton('Copy the session’s id', session.id)]);
        redraw(actions, session.state,
            () => sessionButtons(watch.view.api, session, watch.refresh));
    };
    watch.addEventListener('record', draw);
    draw();
    return h('header', { class: 'page-head' }, title, actions);
}

/** @param {Watch} watch */
function asleepState({ session, view, base, refresh }) {
    if (session.state === 'ended') {
        return emptyState('box', 'This session has ended', 'Its processes and files are gone.');
    }
    const resume = () => view.api.post(`${base}/resume`).then(refresh);
    const title = session.state_reason === 'crashed' ? 'has crashed' : `is ${session.state}`;
    return emptyState(session.state === 'paused' ? 'pause' : 'stop', `This session ${title}`,
        'Looking inside would wake it, so this tab waits until it runs.',
        can('work', session) && button('Resume it', resume, { icon: 'play', kind: 'primary' }));
}

/**
 * Keeps `outlet` showing the address's tab, or why it cannot be shown.
 * @param {Watch} watch
 * @param {HTMLElement} outlet
 * @param {HTMLElement[]} links
 */
function followTabs(watch, outlet, links) {
    const { view } = watch;
    let mounted = new AbortController();
    let shownFor = '';
    const show = (/** @type {Event | undefined} */ event) => {
        const [, , name = TABS[0].name, ...path] = currentAddress().path;
        const { session } = watch;
        const tab = TABS.find((candidate) => candidate.name === name);
        const waits = tab?.inside && session.state !== 'running';
        const condition = waits ? session.state : 'shown';
        if (event?.type === 'record' && condition === shownFor) {
            return;
        }
        shownFor = condition;
        mounted.abort();
        mounted = new AbortController();
        links.forEach((link, index) => {
            link.ariaCurrent = TABS[index] === tab ? 'page' : null;
        });
        links.find((link) => link.ariaCurrent)
            ?.scrollIntoView({ block: 'nearest', inline: 'center' });
        document.title = `${nameOf(session)} · ${tab?.title ?? 'Not found'} · hutch`;
        if (outlet.contains(document.activeElement)) {
            outlet.focus({ preventScroll: true });
        }
        if (!tab) {
            fill(outlet, emptyState('search', 'There is no such tab'));
        } else if (!can(tab.access, session)) {
            fill(outlet, forbiddenState(can('inspect', session) ? undefined
                : `Going inside takes a key of the tenant ${session.tenant}.`));
        } else if (waits) {
            fill(outlet, asleepState(watch));
        } else {
            const signal = AbortSignal.any([view.signal, mounted.signal]);
            mountView(outlet, tab.module, path, signal, watch.forTab);
        }
    };
    watch.addEventListener('record', show);
    addEventListener('hashchange', show, { signal: view.signal });
    show(undefined);
}

/** @param {View} view */
export async function mount(view) {
    const [name] = view.path;
    // A browser would resolve these in the URL, and ask for another route.
    if (name === '.' || name === '..') {
        throw new ApiError(404, { code: 'not_found', message: `there is no session "${name}"` });
    }
    const [session] = await Promise.all([
        view.api.get(route`/v1/sessions/${name}`), loadStyles('pages/session.css')]);
    view.signal.throwIfAborted();
    const watch = new Watch(view, session);
    const links = TABS.map((tab) => (
        h('a', { href: href(['sessions', name, tab.name]) }, icon(tab.icon), tab.title)));
    const failure = h('div', { class: 'session-failure' });
    const outlet = h('div', { class: 'session-tab', tabindex: -1 });
    fill(view.root, header(watch), h('nav', { class: 'tabs', 'aria-label': 'Session' }, links),
        failure, outlet);
    followTabs(watch, outlet, links);
    watch.addEventListener('record', () => fill(failure));
    poll(view.signal, POLL_MS, watch.refresh, (error) => fill(failure, errorNotice(error)));
}
