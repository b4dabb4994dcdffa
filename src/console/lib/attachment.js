// Follows a process over its WebSocket, and goes on from the same byte after every break.

import { ApiError, hasCode, route, withQuery } from './api.js';
import { currentKey } from './auth.js';
import { sleep, whenOnline } from './connection.js';

/**
 * A process's record, as in the API.
 * @typedef {{
 *   id: string, pid: number, command: string | null, started_at: string, status: string,
 *   terminal: {rows: number, cols: number} | null, stdout_bytes: number, stderr_bytes: number,
 *   ok: boolean, exit_code: number | null, signal: string | null, duration_ms: number,
 * }} Process
 */
/**
 * @typedef {object} Listener
 * @property {(bytes: Uint8Array, offset: number) => Promise<void>} onOutput Resolves once shown.
 * @property {(text: string) => Promise<void>} onStderr
 * @property {(count: number) => void} onDropped
 * @property {(isOpen: boolean) => void} onConnection
 * @property {(error: ApiError) => void} [onRefused]
 */

const AGAIN_MS = 500;
const FRAME_BYTES = 64 * 1024;
/** A browser reads a WebSocket without limit, so past this much it is closed for a while. */
const MAX_UNSHOWN_BYTES = 2 * 1024 * 1024;

/** @param {unknown} error Whether the same call may well work in a moment. */
export function isPassing(error) {
    return hasCode(error, 'offline', 'unavailable', 'rate_limited', 'conflict');
}

/**
 * Opens one of the API's WebSockets, which does not resume the session.
 * @param {string} path
 * @param {import('./api.js').Query} [query]
 */
export function openSocket(path, query) {
    const url = location.origin.replace('http', 'ws')
        + withQuery(path, { ...query, resume: false });
    const key = encodeURIComponent(currentKey()).replaceAll('(', '%28').replaceAll(')', '%29');
    const socket = new WebSocket(url, ['hutch', `hutch.key.${key}`]);
    socket.binaryType = 'arraybuffer';
    return socket;
}

export class Attachment {
    /** @type {WebSocket | null} */
    #socket = null;
    /** @type {(string | Uint8Array<ArrayBuffer>)[]} */
    #unsent = [];
    #offsets = { stdout: 0, stderr: 0 };
    #unshownBytes = 0;
    #shown = Promise.resolve();

    /**
     * @param {import('./api.js').Api} api Its signal ends the attachment.
     * @param {string} base The session's route.
     * @param {string} id
     * @param {Listener} listener
     */
    constructor(api, base, id, listener) {
        this.api = api;
        this.signal = /** @type {AbortSignal} */ (api.signal);
        this.path = base + route`/processes/${id}`;
        this.listener = listener;
        this.signal.addEventListener('abort', () => this.#socket?.close());
    }

    /** @param {Uint8Array<ArrayBuffer>} bytes During a break, they wait for its end. */
    send(bytes) {
        for (let at = 0; at < bytes.length; at += FRAME_BYTES) {
            this.#unsent.push(bytes.subarray(at, at + FRAME_BYTES));
        }
        this.#flush();
    }

    /** @param {{rows: number, cols: number}} size */
    resize({ rows, cols }) {
        this.#unsent.push(JSON.stringify({ type: 'resize', rows, cols }));
        this.#flush();
    }

    /** Whether much of what was sent has not left, since the process does not read it. */
    get isHeldBack() {
        return (this.#socket?.bufferedAmount ?? 0) > FRAME_BYTES;
    }

    #flush() {
        const socket = this.#socket;
        if (socket?.readyState === WebSocket.OPEN) {
            this.#unsent.splice(0).forEach((frame) => socket.send(frame));
        }
    }

    /**
     * Gives the record once the process has ended and all its output is shown. For a service, it
     * can then be called again.
     * @returns {Promise<Process>}
     */
    async follow() {
        for (;;) {
            const outcome = await this.#connect();
            await this.#shown;
            this.signal.throwIfAborted();
            if (typeof outcome === 'object') {
                return outcome;
            }
            if (outcome === 'broken') {
                this.listener.onConnection(false);
                await this.#awaitAnswer();
            }
        }
    }

    /** A page is not told why a WebSocket failed, but it is told why this does. */
    async #awaitAnswer() {
        for (;;) {
            await sleep(AGAIN_MS, this.signal);
            await whenOnline(this.signal);
            try {
                return await this.api.get(this.path, { resume: false });
            } catch (error) {
                if (!isPassing(error)) {
                    throw error;
                }
            }
        }
    }

    /** @returns {Promise<Process | 'broken' | 'behind'>} */
    #connect() {
        this.signal.throwIfAborted();
        const socket = this.#socket = openSocket(`${this.path}/attach`,
            { offset: this.#offsets.stdout, stderr_offset: this.#offsets.stderr });
        return new Promise((resolve) => {
            socket.onopen = () => {
                this.listener.onConnection(true);
                this.#flush();
            };
            socket.onclose = () => resolve('broken');
            socket.onmessage = ({ data }) => {
                const message = typeof data === 'string'
                    ? JSON.parse(data) : { type: 'stdout', data: new Uint8Array(data) };
                this.#take(message);
                if (message.type === 'result' || this.#unshownBytes > MAX_UNSHOWN_BYTES) {
                    socket.onmessage = null;
                    socket.close();
                    resolve(message.type === 'result' ? message : 'behind');
                }
            };
        });
    }

    /** @param {any} message An `error` is followed by a close, and then asked about. */
    #take({ type, data, ...fields }) {
        const { listener } = this;
        if (type === 'stdout') {
            this.#count(data.length, listener.onOutput(data, this.#offsets.stdout));
            this.#offsets.stdout += data.length;
        } else if (type === 'stderr') {
            this.#count(data.length, listener.onStderr(data));
            this.#offsets.stderr = fields.next_offset;
        } else if (type === 'dropped') {
            const channel = fields.channel === 'stdout' ? 'stdout' : 'stderr';
            this.#offsets[channel] += fields.dropped_bytes;
            listener.onDropped(fields.dropped_bytes);
        } else if (type === 'refused') {
            listener.onRefused?.(new ApiError(200, fields.error));
        }
    }

    /**
     * @param {number} size
     * @param {Promise<void>} shown
     */
    #count(size, shown) {
        this.#unshownBytes += size;
        this.#shown = shown.then(() => {
            this.#unshownBytes -= size;
        });
    }
}
