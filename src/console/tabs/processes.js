// What runs in a session: its services, the processes that were started in it, and all the rest.

import { Api, route } from '../lib/api.js';
import { can } from '../lib/auth.js';
import { fill, h, loadStyles, redraw } from '../lib/dom.js';
import { reloadOnEvents } from '../lib/following.js';
import { href } from '../lib/view.js';
import { confirmDialog, formDialog } from '../ui/dialogs.js';
import { commandOf, statusBadge } from '../ui/process-parts.js';
import { emptyState, errorNotice, errorState, notice } from '../ui/states.js';
import { toast } from '../ui/toasts.js';
import { ago, badge, button, field, linkButton, select, table } from '../ui/widgets.js';
import { topCard } from './processes/top.js';

/** @typedef {import('../lib/attachment.js').Process} Process */
/** @typedef {import('../lib/view.js').TabView} TabView */
/**
 * @typedef {{
 *   name: string, state: string, pid: number | null, restarts: number,
 *   last_failure: string | null, process_id: string | null,
 * }} Service
 */

/** @type {[string, string][]} */
const SIGNALS = [['SIGTERM', 'SIGTERM: ask it to end'], ['SIGINT', 'SIGINT: as Ctrl+C'],
    ['SIGHUP', 'SIGHUP: hang up'], ['SIGKILL', 'SIGKILL: end it at once'],
    ['SIGSTOP', 'SIGSTOP: freeze it'], ['SIGCONT', 'SIGCONT: let it go on'],
    ['SIGUSR1', 'SIGUSR1'], ['SIGUSR2', 'SIGUSR2']];
/** @type {Record<string, import('../ui/widgets.js').Tone>} */
const SERVICE_TONES = { ready: 'good', starting: 'warn', restarting: 'warn', failed: 'bad' };
const PID = { title: 'PID', class: 'number wide-only' };
const ACTIONS = { title: 'Actions', class: 'actions' };

/** What is read from inside the session, and so only while that runs. */
class Inside {
    services = h('section', { class: 'card', hidden: true });
    started = h('div');
    output = h('div', { class: 'processes-slot' });
    failure = h('div', { class: 'processes-slot' });
    #reading = new AbortController();

    /** @param {TabView} view */
    constructor(view) {
        this.view = view;
        this.mayWork = can('work', view.session());
        this.elements = [this.failure, this.services, h('section', { class: 'card' },
            h('header', { class: 'card-head' }, h('h2', null, 'Started processes'),
                button('Refresh', this.load, { icon: 'refresh', small: true, kind: 'quiet' })),
            this.started), this.output];
    }

    load = async () => {
        const { api, base } = this.view;
        /** @type {[Service[], Process[]]} */
        const [services, processes] = await Promise.all([
            api.all(`${base}/services`, 'services', { resume: false }),
            api.all(`${base}/processes`, 'processes', { resume: false })]);
        fill(this.failure);
        this.drawServices(services);
        const ofServices = services.map((service) => service.process_id);
        this.drawStarted(processes.filter(({ id }) => !ofServices.includes(id)).reverse());
    };

    /** @param {Service[]} services */
    drawServices(services) {
        this.services.hidden = !services.length;
        redraw(this.services, services, () => [
            h('header', { class: 'card-head' }, h('h2', null, 'Services')),
            table('Services', [{ title: 'Name', class: 'processes-command' }, 'State', PID,
                { title: 'Restarts', class: 'number wide-only' }, ACTIONS],
            services.map(({ name, state, pid, restarts, last_failure: why, process_id: id }) => [
                [h('div', { class: 'mono clip' }, name),
                    why && h('div', { class: 'muted small-text clip' }, `Last failure: ${why}`)],
                badge(state, SERVICE_TONES[state]), pid, restarts,
                id && [this.outputButton(id, name, true),
                    this.controls(id, name, pid !== null, true)]])).element]);
    }

    /** @param {Process[]} processes */
    drawStarted(processes) {
        const sessionId = this.view.session().id;
        redraw(this.started, processes.map(({ id, status }) => [id, status]), () => (
            !processes.length ? h('p', { class: 'muted processes-none' },
                'None has been started. Terminals and background processes appear here.')
                : table('Started processes', [{ title: 'Command', class: 'processes-command' },
                    'State', PID, { title: 'Started', class: 'wide-only' }, ACTIONS],
                processes.map((process) => {
                    const { id, pid, status, terminal } = process;
                    const name = commandOf(process);
                    return [h('div', { class: 'mono clip', title: name }, name),
                        statusBadge(process), pid, ago(process.started_at),
                        [terminal
                            ? linkButton('Terminal', href(['sessions', sessionId, 'terminal'],
                                { id }), { icon: 'terminal', small: true, kind: 'quiet' })
                            : this.outputButton(id, name, false),
                        this.controls(id, name, status === 'running', false)]];
                })).element));
    }

    /**
     * @param {string} id
     * @param {string} name
     * @param {boolean} isService
     */
    outputButton(id, name, isService) {
        const opener = button('Output', async () => {
            const { showOutput } = await import('./processes/output.js');
            this.#reading.abort();
            const reading = this.#reading = new AbortController();
            const signal = AbortSignal.any([this.view.signal, reading.signal]);
            await showOutput(this.output, new Api(signal), this.view.base, { id, name, isService },
                () => {
                    reading.abort();
                    fill(this.output);
                    opener.focus();
                });
        }, { icon: 'text', small: true, kind: 'quiet' });
        return opener;
    }

    /**
     * @param {string} id
     * @param {string} name
     * @param {boolean} runs
     * @param {boolean} isService
     */
    controls(id, name, runs, isService) {
        const { api, base } = this.view;
        const path = base + route`/processes/${id}`;
        const subject = () => h('p', { class: 'mono processes-subject' }, name);
        const signal = () => {
            const choice = select(SIGNALS);
            return formDialog({
                title: 'Send a signal',
                body: [subject(), field('Signal', choice, 'It goes to the whole process group.')],
                action: 'Send',
                submit: async () => {
                    await api.post(`${path}/signal`, { signal: choice.value });
                    toast(`Sent ${choice.value}`);
                },
            }).then(this.load);
        };
        const end = () => confirmDialog('End this process?', [h('code', null, name),
            ' is killed, with all that it started.',
            isService && ' The template says whether it starts again.'], 'End it',
        () => api.delete(path)).then(this.load);
        const look = /** @type {const} */ ({ small: true, kind: 'quiet', disabled: !runs });
        return this.mayWork && [button('Signal', signal, { ...look, icon: 'activity' }),
            button('End', end, { ...look, icon: 'close' })];
    }
}

/**
 * @param {TabView} view Its signal aborts when the session's state changes.
 * @param {HTMLElement} place
 */
async function show(view, place) {
    const session = view.session();
    if (session.state === 'ended' || session.state === 'stopped') {
        fill(place, emptyState('activity', 'Nothing runs', `The session ${
            session.state === 'ended' ? 'has ended' : 'is stopped'}.`));
        return;
    }
    if (session.state === 'paused' || !can('inspect', session)) {
        fill(place, notice(session.state === 'paused'
            ? 'The session is paused. Its services and output can be read once it runs.'
            : `Its services and output take a key of the tenant ${session.tenant}.`),
        await topCard(view));
        return;
    }
    const inside = new Inside(view);
    /** @param {unknown} error */
    const fail = (error) => fill(inside.failure, errorNotice(error));
    const [top] = await Promise.all([topCard(view), inside.load().catch(fail)]);
    fill(place, inside.elements, top);
    reloadOnEvents(view, /^process\./, inside.load, fail);
}

/** @param {TabView} view */
export async function mount(view) {
    await loadStyles('tabs/processes.css');
    let shown = new AbortController();
    let shownFor = '';
    const follow = async () => {
        if (view.session().state === shownFor) {
            return;
        }
        shownFor = view.session().state;
        shown.abort();
        shown = new AbortController();
        const signal = AbortSignal.any([view.signal, shown.signal]);
        await show({ ...view, signal, api: new Api(signal) }, view.root).catch((error) => {
            if (!signal.aborted) {
                shownFor = '';
                fill(view.root, errorState(error));
            }
        });
    };
    view.onSession(follow);
    await follow();
}
