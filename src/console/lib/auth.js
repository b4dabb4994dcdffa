// The key, which only this tab keeps, and what it may do.

/**
 * @typedef {object} Caller
 * @property {string} id
 * @property {string} tenant
 * @property {'viewer' | 'agent' | 'admin'} role
 * @property {string | null} session The one that a token is good for.
 */
/**
 * An `x-access` of the API, or `list` for reading what is outside any one session.
 * @typedef {'info' | 'read' | 'inspect' | 'list' | 'halt' | 'work' | 'manage' | 'tenant' | 'host'
 * } Access
 */

const ITEM = 'hutch.key';
const changes = new EventTarget();
/** @type {Caller} */
const NOBODY = { id: '', tenant: '', role: 'viewer', session: null };

/** Who is signed in. */
export let caller = NOBODY;

/** For a header, and never for a URL. It is empty if nobody is signed in. */
export function currentKey() {
    return sessionStorage.getItem(ITEM) ?? '';
}

/**
 * @param {string} key
 * @param {Caller} who
 */
export function signIn(key, who) {
    sessionStorage.setItem(ITEM, key);
    caller = who;
}

/** @param {string} reason For the sign-in page to show. */
export function signOut(reason = '') {
    sessionStorage.clear();
    caller = NOBODY;
    changes.dispatchEvent(new CustomEvent('out', { detail: reason }));
}

/** @param {(reason: string) => void} listener */
export function onSignOut(listener) {
    changes.addEventListener('out', (event) => listener(/** @type {CustomEvent} */ (event).detail));
}

/**
 * Whether the daemon would allow it. This only decides what is offered.
 * @param {Access} access
 * @param {{tenant: string}} [session] The host's admins see those of other tenants from outside.
 */
export function can(access, session) {
    const acts = caller.role !== 'viewer';
    const isKey = !caller.session;
    const isOwn = !session || session.tenant === caller.tenant;
    const isAdmin = isKey && caller.role === 'admin';
    return {
        info: true,
        read: true,
        inspect: isOwn,
        list: isKey,
        halt: acts,
        work: acts && isOwn,
        manage: acts && isKey && isOwn,
        tenant: isAdmin,
        host: isAdmin && caller.tenant === 'default',
    }[access];
}
