// Signs in, draws the frame, and mounts the page that the address names.

import { Api, hasCode, isAbort } from './lib/api.js';
import { caller, can, currentKey, onSignOut, signIn, signOut } from './lib/auth.js';
import { onOnline } from './lib/connection.js';
import { fill } from './lib/dom.js';
import { currentAddress, href, mountView } from './lib/view.js';
import { showSignIn } from './pages/sign-in.js';
import { PAGES } from './routes.js';
import { drawFrame } from './ui/frame.js';
import { emptyState, errorState, forbiddenState } from './ui/states.js';
import { linkButton } from './ui/widgets.js';

const app = /** @type {HTMLElement} */ (document.getElementById('app'));
let screen = new AbortController();

/** Ends all that the last screen was doing. */
function nextScreen() {
    screen.abort();
    screen = new AbortController();
    document.querySelectorAll('dialog').forEach((dialog) => dialog.close());
    return screen.signal;
}

/**
 * @param {HTMLElement} outlet
 * @param {string[]} path
 * @param {AbortSignal} signal
 */
function showPage(outlet, [name, ...rest], signal) {
    const page = PAGES.find((candidate) => candidate.name === name);
    document.title = `${page?.title ?? 'Not found'} · hutch`;
    if (!page) {
        fill(outlet, emptyState('search', 'There is no such page', null,
            linkButton('Go to the start', href([]))));
    } else if (name === 'sessions' && rest.length) {
        mountView(outlet, 'pages/session.js', rest, signal);
    } else if (can(page.access)) {
        mountView(outlet, page.module, rest, signal);
    } else {
        fill(outlet, forbiddenState());
    }
}

/** @param {import('./ui/frame.js').Info} info */
function showConsole(info) {
    const signal = nextScreen();
    const frame = drawFrame(app, info, signal);
    let page = new AbortController();
    let shown = '';
    const follow = () => {
        const [name = 'sessions', id] = currentAddress().path;
        if (name === 'sessions' && !id) {
            const home = href(caller.session ? [name, caller.session] : [name]);
            history.replaceState(null, '', location.hash.startsWith(home) ? location.hash : home);
        }
        const { path } = currentAddress();
        // A session's page changes its own tabs.
        const session = path[0] === 'sessions' ? path[1] : '';
        if (session && session === shown) {
            return;
        }
        shown = session;
        page.abort();
        page = new AbortController();
        document.querySelectorAll('dialog').forEach((dialog) => dialog.close());
        frame.mark(path[0]);
        showPage(frame.outlet, path, AbortSignal.any([signal, page.signal]));
    };
    addEventListener('hashchange', follow, { signal });
    follow();
}

/**
 * A browser sends no Origin with a GET, so a foreign one would show only at the first change. The
 * daemon looks at it before the route, so this gets 403 for a foreign one and otherwise 405.
 * @param {Api} api
 */
async function checkOrigin(api) {
    await api.post('/v1/info').catch((error) => {
        if (hasCode(error, 'forbidden')) {
            throw error;
        }
    });
}

/** @param {string} key Rejects if the daemon does not take it. */
async function enter(key) {
    const api = new Api(undefined, key);
    const info = await api.get('/v1/info');
    await checkOrigin(api);
    signIn(key, info.caller);
    showConsole(info);
}

/** @param {string} reason */
function askForKey(reason) {
    showSignIn(app, reason, enter, nextScreen());
}

async function start() {
    const signal = nextScreen();
    try {
        await (currentKey() ? enter(currentKey()) : askForKey(''));
    } catch (error) {
        if (hasCode(error, 'unauthenticated')) {
            signOut(/** @type {Error} */ (error).message);
        } else {
            fill(app, errorState(error, start));
            onOnline(signal, start);
        }
    }
}

// Leaving a page rejects whatever it was waiting for, and that is no fault.
addEventListener('unhandledrejection', (event) => {
    if (isAbort(event.reason)) {
        event.preventDefault();
    }
});
onSignOut(askForKey);
start();
