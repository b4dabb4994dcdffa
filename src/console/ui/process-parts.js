// How the tabs that show processes name them and say how they ended.

import { badge } from './widgets.js';

/** @typedef {import('../lib/attachment.js').Process} Process */

/** @param {Process} process */
export function commandOf(process) {
    return process.command ?? 'Shell';
}

/** @param {Process} process */
export function statusBadge({ status, ok, exit_code: code, signal }) {
    if (status === 'running') {
        return badge(status, 'good');
    }
    const text = status === 'exited' ? `exited with ${code}`
        : status === 'signaled' ? `ended by ${signal}` : status.replaceAll('_', ' ');
    return badge(text, ok || status === 'cancelled' ? 'neutral' : 'bad');
}
