// Shows HTML in a sandboxed frame, from a link of its own origin that ends with the preview.

import { Api, route } from '../../lib/api.js';
import { can, currentKey } from '../../lib/auth.js';
import { h } from '../../lib/dom.js';
import { MIB } from '../../lib/format.js';
import { notice } from '../../ui/states.js';
import { explain } from '../../ui/toasts.js';
import { button } from '../../ui/widgets.js';
import { parentOf } from './paths.js';
import { previewText, readText } from './preview-text.js';

/** @typedef {import('./file.js').Stage} Stage */
/** @typedef {import('../../lib/dom.js').Child} Child */

const LINK_TTL_S = 600;
const PROBE_TIMEOUT_MS = 4000;

/**
 * The visits to a file, known by their settings, in which the person has let scripts run. That is
 * not in the address, or following one would run them.
 * @type {WeakSet<object>}
 */
const allowed = new WeakSet();

/**
 * The link is to the file's directory, so that its styles and pictures load too.
 * @param {Stage} stage
 */
async function makeLink({ view, entry, signal }) {
    // Signing out takes the key away before the preview ends.
    const headers = { Authorization: `Bearer ${currentKey()}` };
    // Cutting this call short would leave a link whose id nobody knows.
    const link = await new Api().post(`${view.base}/links`,
        { path: parentOf(entry.path), ttl_s: LINK_TTL_S });
    // If this fails, the link still expires.
    const revoke = () => fetch(route`/v1/links/${link.id}`,
        { method: 'DELETE', headers, keepalive: true }).catch(() => {});
    if (signal.aborted) {
        revoke();
    }
    signal.throwIfAborted();
    signal.addEventListener('abort', revoke);
    addEventListener('pagehide', revoke, { signal });
    return { url: new URL(encodeURIComponent(entry.name), link.url), revoke };
}

/**
 * A frame does not tell when it has failed to load.
 * @param {URL} url
 */
function isReachable(url) {
    const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
    return fetch(url, { method: 'HEAD', mode: 'no-cors', signal }).then(() => true, () => false);
}

/**
 * @param {Stage} stage
 * @returns {Promise<Child>}
 */
export async function previewHtml(stage) {
    const { view, entry, controls } = stage;
    /** @param {string} why */
    const fallBack = async (why) => /** @type {Child} */ ([
        notice(`${why} So this is the source.`, 'warn', can('work', view.session())
            && button('Draw it as pages', () => stage.change({ as: 'pages' }), { small: true })),
        await previewText(stage)]);
    if (!can('manage', view.session())) {
        return fallBack('A page is shown through a link, which this key may not make.');
    }
    if (entry.type === 'symlink') {
        return fallBack('A page is shown through a link, which may not follow this symlink.');
    }
    const { text, doubt } = await readText(stage, MIB);
    if (!text) {
        return previewText(stage);
    }
    let link;
    try {
        link = await makeLink(stage);
    } catch (error) {
        return fallBack(`No link to the page could be made. ${explain(error)}`);
    }
    const { url, revoke } = link;
    if (url.origin === location.origin || !await isReachable(url)) {
        revoke();
        return fallBack(`This browser cannot reach links, which are at ${
            url.host.replace(/^[^.]+/, '*')}. From another machine they need link_origin in the `
            + 'daemon’s configuration.');
    }

    // Scripts get the link's own origin, without which they could not read the files beside them.
    const scripts = allowed.has(stage.settings);
    const frame = h('iframe', {
        class: 'files-frame',
        title: entry.name,
        sandbox: scripts ? 'allow-scripts allow-same-origin' : '',
        referrerpolicy: 'no-referrer',
        src: url.href,
    });
    const toggle = button('Run scripts', () => {
        allowed[scripts ? 'delete' : 'add'](stage.settings);
        stage.change({});
    }, { icon: 'play', small: true });
    toggle.ariaPressed = String(scripts);
    toggle.title = 'They run in this browser, outside the session’s network rules.';
    controls.append(toggle);
    return [doubt && notice('This file is not UTF-8, as which a link serves it, so letters may '
        + 'look wrong. Its source can be read in any encoding.', 'warn'), frame];
}
