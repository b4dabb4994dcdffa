// The client of hutch's public API.

import { currentKey, signOut } from './auth.js';
import { noteOffline, sleep, whenOnline } from './connection.js';

/** @typedef {string | number | boolean | null | undefined} Value */
/** @typedef {Record<string, Value | Value[]>} Query An array repeats, and null is left out. */
/**
 * @typedef {object} Options
 * @property {Query} [query]
 * @property {unknown} [json] The body, as JSON.
 * @property {BodyInit} [body] The body, as it is.
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal] In place of the client's.
 */

const PAGE_SIZE = 1000;
const FOLLOW_AGAIN_MS = 1000;

/** The API's error, or one with the status 0 and the code `offline`. */
export class ApiError extends Error {
    /**
     * @param {number} status
     * @param {{code: string, message: string, hint?: string}} error
     */
    constructor(status, { code, message, hint }) {
        super(message);
        this.status = status;
        this.code = code;
        this.hint = hint;
    }
}

/** @param {unknown} error Whether it only means that the page was left. */
export function isAbort(error) {
    return error instanceof DOMException && error.name === 'AbortError';
}

/**
 * @param {unknown} error
 * @param {...string} codes
 */
export function hasCode(error, ...codes) {
    return error instanceof ApiError && codes.includes(error.code);
}

/**
 * A tag that escapes what is put in: route`/v1/skills/${name}`.
 * @param {TemplateStringsArray} parts
 * @param {...(string | number)} values
 */
export function route(parts, ...values) {
    return String.raw(parts, ...values.map(encodeURIComponent));
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export function withQuery(path, query = {}) {
    const text = String(new URLSearchParams(Object.entries(query).flatMap(([name, values]) => (
        [values].flat().filter((value) => value !== null && value !== undefined)
            .map((value) => [name, String(value)])))));
    return text ? `${path}?${text}` : path;
}

function offline() {
    noteOffline();
    return new ApiError(0, { code: 'offline', message: 'the daemon does not answer' });
}

/**
 * A TypeError is how fetch says that the connection failed.
 * @param {unknown} error
 * @returns {never}
 */
function rethrow(error) {
    throw error instanceof TypeError ? offline() : error;
}

/** @param {Response} response */
async function errorOf(response) {
    const { status } = response;
    const reply = await response.json().catch(() => null);
    if (typeof reply?.error?.message === 'string') {
        return new ApiError(status, reply.error);
    }
    // A proxy in front answers in its own way while the daemon is down.
    return status >= 502 && status <= 504
        ? offline() : new ApiError(status, { code: 'internal', message: `HTTP status ${status}` });
}

/** @param {Response} response */
async function* linesOf(response) {
    const reader = /** @type {ReadableStream<BufferSource>} */ (response.body)
        .pipeThrough(new TextDecoderStream()).getReader();
    try {
        for (let rest = ''; ;) {
            const { value, done } = await reader.read().catch(rethrow);
            if (done) {
                return;
            }
            const lines = value.split('\n');
            lines[0] = rest + lines[0];
            rest = lines.pop() ?? '';
            yield* lines;
        }
    } finally {
        reader.cancel().catch(() => {});
    }
}

/** Each call rejects with an ApiError, or with an AbortError once the client's signal aborts. */
export class Api {
    /**
     * @param {AbortSignal} [signal]
     * @param {string} [key] One to try, in place of the one that is signed in.
     */
    constructor(signal, key) {
        this.signal = signal;
        this.key = key;
    }

    /**
     * Gives a successful response, with its body unread.
     * @param {string} method
     * @param {string} path
     * @param {Options} [options]
     */
    async fetch(method, path, { query, json, body, headers, signal = this.signal } = {}) {
        const key = this.key ?? currentKey();
        const response = await fetch(withQuery(path, query), {
            method,
            headers: { ...headers, Authorization: `Bearer ${key}` },
            body: json === undefined ? body : JSON.stringify(json),
            credentials: 'same-origin',
            signal,
        }).catch(rethrow);
        if (response.ok) {
            return response;
        }
        const error = await errorOf(response);
        if (error.code === 'unauthenticated' && !this.key && key && key === currentKey()) {
            signOut(error.message);
        }
        throw error;
    }

    /**
     * Gives the JSON of the reply, or null if it has none.
     * @param {string} method
     * @param {string} path
     * @param {Options} [options]
     * @returns {Promise<any>}
     */
    async call(method, path, options) {
        const text = await (await this.fetch(method, path, options)).text().catch(rethrow);
        return text ? JSON.parse(text) : null;
    }

    /**
     * @param {string} path
     * @param {Query} [query]
     */
    get(path, query) {
        return this.call('GET', path, { query });
    }

    /**
     * @param {string} path
     * @param {unknown} [json]
     */
    post(path, json) {
        return this.call('POST', path, { json });
    }

    /**
     * @param {string} path
     * @param {Query} [query]
     */
    delete(path, query) {
        return this.call('DELETE', path, { query });
    }

    /**
     * All the items of a list, from all its pages.
     * @param {string} path
     * @param {string} plural The member that holds them.
     * @param {Query} [query]
     * @returns {Promise<any[]>}
     */
    async all(path, plural, query) {
        const items = [];
        let cursor = null;
        do {
            const page = await this.get(path, { limit: PAGE_SIZE, ...query, cursor });
            items.push(...page[plural]);
            cursor = page.next_cursor;
        } while (cursor);
        return items;
    }

    /**
     * The lines of a stream, without pings, up to its `result`. An `error` line or a break throws.
     * @param {string} method
     * @param {string} path
     * @param {Options} [options]
     * @returns {AsyncGenerator<any>}
     */
    async* stream(method, path, options) {
        for await (const text of linesOf(await this.fetch(method, path, options))) {
            const line = JSON.parse(text);
            if (line.type === 'error') {
                throw new ApiError(200, line.error);
            }
            if (line.type !== 'ping') {
                yield line;
            }
            if (line.type === 'result') {
                return;
            }
        }
        throw offline();
    }

    /**
     * Audit events as they happen, for ever. After a break it goes on from the last one given. It
     * holds one of the browser's six connections.
     * @param {Query} query As for GET /v1/events.
     * @param {AbortSignal} signal
     * @returns {AsyncGenerator<any>}
     */
    async* follow(query, signal) {
        for (let { since } = query; ;) {
            try {
                const options = { query: { ...query, since, follow: true }, signal };
                for await (const line of linesOf(await this.fetch('GET', '/v1/events', options))) {
                    if (line.startsWith('data:')) {
                        const event = JSON.parse(line.slice('data:'.length));
                        since = event.id;
                        yield event;
                    }
                }
            } catch (error) {
                if (!hasCode(error, 'offline', 'unavailable', 'rate_limited')) {
                    throw error;
                }
            }
            await sleep(FOLLOW_AGAIN_MS, signal);
            await whenOnline(signal);
        }
    }
}
