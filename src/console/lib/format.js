// Numbers and times as people read them.

const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
export const MIB = 2 ** 20;

/** @param {number} count Gives "512 B", "1.5 MiB" or "120 GiB". */
export function formatBytes(count) {
    let unit = 0;
    for (; count >= 1023.5 && unit < UNITS.length - 1; unit++) {
        count /= 1024;
    }
    return `${Number(count.toFixed(unit && count < 100 ? 1 : 0))} ${UNITS[unit]}`;
}

/** @param {number} ms Gives "0.9 ms", "2.5 s", "3 min 20 s" or "1 d 2 h". */
export function formatDuration(ms) {
    if (ms < 999.5) {
        return `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
    }
    if (ms < 59950) {
        return `${Number((ms / 1000).toFixed(1))} s`;
    }
    const s = Math.round(ms / 1000);
    /** @type {[number, string][]} */
    const parts = [[Math.floor(s / 86400), 'd'], [Math.floor(s / 3600) % 24, 'h'],
        [Math.floor(s / 60) % 60, 'min'], [s % 60, 's']];
    const first = parts.findIndex(([count]) => count);
    return parts.slice(first, first + 2).filter(([count]) => count)
        .map((part) => part.join(' ')).join(' ');
}

/** @param {string | number} time Gives the date and time of day, in the browser's zone. */
export function formatTime(time) {
    return new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
}

/** @param {string | number} time Gives the time of day alone. */
export function formatClock(time) {
    return new Date(time).toLocaleTimeString(undefined, { hourCycle: 'h23' });
}

/** @param {string | number} time Gives "just now", "5 min ago" or "in 2 h". */
export function formatAgo(time) {
    const ms = Date.now() - new Date(time).getTime();
    const minutes = Math.floor(Math.abs(ms) / 60000);
    if (minutes < 1) {
        return 'just now';
    }
    const span = formatDuration(minutes * 60000).split(' ', 2).join(' ');
    return ms > 0 ? `${span} ago` : `in ${span}`;
}

/**
 * Gives "1 file" or "1,200 files".
 * @param {number} count
 * @param {string} one
 */
export function formatCount(count, one, many = `${one}s`) {
    return `${count.toLocaleString('en')} ${count === 1 ? one : many}`;
}

/** @param {string} message One of the API's, which has no capital and no full stop. */
export function sentence(message) {
    return message.replace(/^[a-z]+\b(?![._/])/, (word) => word[0].toUpperCase() + word.slice(1))
        + (/[.?!]$/.test(message) ? '' : '.');
}
