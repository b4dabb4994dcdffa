// Keeps what a tab has read from inside a session fresh. Each such read keeps the session from
// going idle, so it is repeated only after an event that shows work there anyway.

import { hasCode } from './api.js';
import { onOnline, sleep } from './connection.js';

const LEAST_INTERVAL_MS = 300;
/** A server listens, and a service starts again, a moment later and with no event. */
const SECOND_LOOKS_MS = [1500, 5000];

/**
 * Runs `load` after each of the session's events that matches, never twice at once.
 * @param {import('./view.js').TabView} view
 * @param {RegExp} types
 * @param {() => Promise<unknown>} load
 * @param {(error: unknown) => void} onError Not told of a daemon or a session that is away.
 */
export async function reloadOnEvents({ api, signal, session }, types, load, onError) {
    let wanted = false;
    let busy = false;
    /** @type {number[]} */
    let timers = [];
    /** @param {unknown} error */
    const fail = (error) => {
        if (!signal.aborted && !hasCode(error, 'offline', 'conflict', 'session_ended')) {
            onError(error);
        }
    };
    const reload = async () => {
        wanted = true;
        if (busy) {
            return;
        }
        for (busy = true; wanted && !signal.aborted; await sleep(LEAST_INTERVAL_MS)) {
            wanted = false;
            await load().catch(fail);
        }
        busy = false;
    };
    onOnline(signal, reload);
    try {
        // The last event comes first, and stands for all that happened before the stream began.
        let isFirst = true;
        const { id, created_at: since } = session();
        for await (const { type } of api.follow({ session: id, since, last: 1 }, signal)) {
            if (isFirst || types.test(type)) {
                reload();
            }
            if (!isFirst && types.test(type)) {
                timers.forEach(clearTimeout);
                timers = SECOND_LOOKS_MS.map((ms) => setTimeout(reload, ms));
            }
            isFirst = false;
        }
    } catch (error) {
        fail(error);
    }
}
