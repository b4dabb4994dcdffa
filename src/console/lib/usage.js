// What sessions have used, as this tab has seen it. The daemon keeps no history.

/** @typedef {import('./view.js').Session} Session */
/**
 * `cpus` is the average since the sample before, or null if there was none just before.
 * @typedef {{at: number, cpuMs: number, cpus: number | null, memory: number, disk: number,
 *   pids: number}} Sample
 */

export const POLL_MS = 2000;
export const KEPT_MS = 300000;
/** Samples that are further apart than this are not joined: nobody was looking between them. */
export const GAP_MS = 15000;
/** Over less time than this, a rate is mostly noise. */
const CLOSEST_MS = 500;

/** @type {Map<string, Sample[]>} In the order in which they were last seen. */
const histories = new Map();

/** @param {Session} session A record that has just arrived. */
export function noteUsage({ id, usage }) {
    const at = Date.now();
    const samples = usageOf(id).filter((sample) => at - sample.at <= KEPT_MS);
    const last = samples.at(-1);
    if (last && at - last.at < CLOSEST_MS) {
        return;
    }
    const cpus = last && at - last.at <= GAP_MS
        ? Math.max(0, usage.cpu_ms - last.cpuMs) / (at - last.at) : null;
    samples.push({
        at, cpus, cpuMs: usage.cpu_ms, memory: usage.memory_bytes, disk: usage.disk_bytes,
        pids: usage.pids,
    });
    histories.delete(id);
    histories.set(id, samples);
    for (const [other, history] of histories) {
        if (at - history[history.length - 1].at <= KEPT_MS) {
            break;
        }
        histories.delete(other);
    }
}

/** @param {string} id */
export function usageOf(id) {
    return histories.get(id) ?? [];
}

/** @param {number | null | undefined} cpus Gives a share of one processor, as top does. */
export function formatCpu(cpus) {
    return cpus === null || cpus === undefined ? '–' : `${Math.round(cpus * 100)}%`;
}
