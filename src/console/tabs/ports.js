// What listens in a session, and the links that lead into it.

import { route } from '../lib/api.js';
import { can, onSignOut } from '../lib/auth.js';
import { poll } from '../lib/connection.js';
import { fill, h, loadStyles, redraw } from '../lib/dom.js';
import { reloadOnEvents } from '../lib/following.js';
import { confirmDialog, formDialog } from '../ui/dialogs.js';
import { errorNotice } from '../ui/states.js';
import { ago, button, copyButton, field, select, table } from '../ui/widgets.js';

/** @typedef {{id: string, port: number | null, path: string | null, expires_at: string}} Link */

const ACTIONS = { title: 'Actions', class: 'actions' };
const LINKS_POLL_MS = 3000;
/** @type {[string, string][]} */
const LIFETIMES = [['600', '10 minutes'], ['3600', '1 hour'], ['86400', '1 day'],
    ['604800', '7 days'], ['2592000', '30 days']];

/** @type {Map<string, string>} The daemon tells a link's URL once, and it is not stored here. */
const urls = new Map();

/**
 * @param {string} title
 * @param {HTMLElement} content
 * @param {import('../lib/dom.js').Child} actions
 */
function section(title, content, actions) {
    return h('section', { class: 'card' },
        h('header', { class: 'card-head' }, h('h2', null, title), actions), content);
}

/** @param {Link} link */
function targetOf({ port, path }) {
    return port ? `port ${port}` : String(path);
}

/** @param {Link} link */
function addressOf({ id }) {
    const url = urls.get(id);
    return url
        ? h('div', { class: 'ports-url' },
            h('a', { class: 'mono clip', href: url, target: '_blank', rel: 'noreferrer' }, url),
            copyButton('Copy the link', url))
        : h('span', { class: 'muted', title: id }, 'Shown only when made');
}

class Ports {
    listening = h('div');
    links = h('div');
    failure = h('div', { class: 'ports-failure' });

    /** @param {import('../lib/view.js').TabView} view */
    constructor(view) {
        this.view = view;
        this.mayLink = can('manage', view.session());
    }

    loadPorts = async () => {
        const { api, base } = this.view;
        /** @type {{port: number, addresses: string[]}[]} */
        const ports = await api.all(`${base}/ports`, 'ports', { resume: false });
        fill(this.failure);
        redraw(this.listening, ports, () => (!ports.length
            ? h('p', { class: 'muted ports-none' }, 'Nothing listens on a TCP port.')
            : table('Listening ports', ['Port', 'Addresses', ACTIONS],
                ports.map(({ port, addresses }) => [
                    h('strong', { class: 'mono' }, port),
                    h('span', { class: 'mono muted' }, addresses.join(', ')),
                    this.mayLink && button('Make a link', () => this.makeLink(port),
                        { icon: 'link', small: true })])).element));
    };

    loadLinks = async () => {
        /** @type {Link[]} */
        const links = await this.view.api.all(`${this.view.base}/links`, 'links');
        links.sort((a, b) => b.expires_at.localeCompare(a.expires_at));
        redraw(this.links, links.map(({ id }) => [id, urls.has(id)]), () => (!links.length
            ? h('p', { class: 'muted ports-none' },
                'There are none. A link lets a browser reach one port, with no key.')
            : table('Links', [{ title: 'To', class: 'ports-target' }, 'Address',
                { title: 'Expires', class: 'wide-only' }, ACTIONS],
            links.map((link) => [h('span', { class: 'mono' }, targetOf(link)), addressOf(link),
                ago(link.expires_at),
                this.mayLink && button('Revoke', () => this.revoke(link), { small: true })]))
                .element));
    };

    /** @param {number} [chosen] */
    makeLink(chosen) {
        const port = h('input',
            { type: 'number', min: 1, max: 65535, required: true, value: chosen });
        const lifetime = select(LIFETIMES, { value: '3600' });
        return formDialog({
            title: 'Make a link',
            body: [h('p', { class: 'muted' }, 'Whoever has it can reach that port, with no key.'),
                h('div', { class: 'fields' }, field('Port', port), field('Good for', lifetime))],
            action: 'Make it',
            submit: async () => {
                const { id, url } = await this.view.api.post(`${this.view.base}/links`,
                    { port: port.valueAsNumber, ttl_s: Number(lifetime.value) });
                urls.set(id, url);
                await this.loadLinks();
            },
        });
    }

    /** @param {Link} link */
    async revoke(link) {
        await confirmDialog(`Revoke the link to ${targetOf(link)}?`,
            'It stops working at once, and its open connections are cut.', 'Revoke it',
            () => this.view.api.delete(route`/v1/links/${link.id}`));
        await this.loadLinks();
    }
}

onSignOut(() => urls.clear());

/** @param {import('../lib/view.js').TabView} view */
export async function mount(view) {
    const ports = new Ports(view);
    await Promise.all([ports.loadPorts(), ports.loadLinks(), loadStyles('tabs/ports.css')]);
    fill(view.root, ports.failure,
        section('Listening', ports.listening,
            button('Refresh', ports.loadPorts, { icon: 'refresh', small: true, kind: 'quiet' })),
        section('Links', ports.links, ports.mayLink
            && button('New link', () => ports.makeLink(), { icon: 'plus', small: true })));
    /** @param {unknown} error */
    const fail = (error) => fill(ports.failure, errorNotice(error));
    reloadOnEvents(view, /^(exec|code|process)\./, ports.loadPorts, fail);
    poll(view.signal, LINKS_POLL_MS, ports.loadLinks, fail);
}
