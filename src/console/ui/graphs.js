// Graphs of a session's usage over the last minutes.

import { fill, h, svg } from '../lib/dom.js';
import { formatBytes, formatClock, formatDuration, MIB } from '../lib/format.js';
import { formatCpu, GAP_MS, KEPT_MS } from '../lib/usage.js';

/** @typedef {import('../lib/usage.js').Sample} Sample */
/** @typedef {import('../lib/view.js').Session} Session */
/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {'cpus' | 'memory' | 'disk' | 'pids'} member Of a sample.
 * @property {(value: number | null) => string} format
 * @property {(limits: Session['limits']) => number} limit
 * @property {number} least The scale is this doubled as often as it takes, up to the limit.
 */

const SHORTEST_MS = 10000;
const MINUTE_MS = 60000;
const bytes = (/** @type {number | null} */ value) => formatBytes(value ?? 0);

/** @satisfies {Record<string, Measure>} */
export const MEASURES = {
    cpu: { title: 'CPU', member: 'cpus', format: formatCpu, least: 0.25,
        limit: ({ cpus }) => cpus },
    memory: { title: 'Memory', member: 'memory', format: bytes, least: 8 * MIB,
        limit: (limits) => limits.memory_mb * MIB },
    disk: { title: 'Disk', member: 'disk', format: bytes, least: 8 * MIB,
        limit: (limits) => limits.disk_mb * MIB },
    pids: { title: 'Processes and threads', member: 'pids', format: String, least: 8,
        limit: ({ pids }) => pids },
};

/**
 * Lays out the samples of the last `longestMs` in a square of 100, with the newest at its right.
 * While there are few, they are spread over less time.
 * @param {Measure} measure
 * @param {Session} session
 * @param {Sample[]} samples
 * @param {number} longestMs
 */
function plot(measure, session, samples, longestMs) {
    const end = samples.at(-1)?.at ?? 0;
    const known = samples.flatMap(({ at, [measure.member]: value }) => (
        typeof value === 'number' && end - at <= longestMs ? [{ at, value }] : []));
    const spanMs = Math.max(SHORTEST_MS, end - (known[0]?.at ?? end));
    const most = Math.max(0, ...known.map(({ value }) => value));
    const doublings = Math.max(0, Math.ceil(Math.log2(most * 1.1 / measure.least)));
    const top = Math.min(measure.least * 2 ** doublings, measure.limit(session.limits));
    const points = known.map(({ at, value }) => ({
        at, value, x: 100 - (end - at) / spanMs * 100, y: 100 - Math.min(1, value / top) * 100,
    }));
    /** @type {(typeof points)[]} */
    const runs = [];
    points.forEach((point, index) => {
        if (!index || point.at - points[index - 1].at > GAP_MS) {
            runs.push([]);
        }
        runs[runs.length - 1].push(point);
    });
    const paths = runs.map((run) => {
        const line = run.map(({ x, y }) => `${x.toFixed(2)} ${y.toFixed(2)}`).join('L');
        return [svg('path', { class: 'graph-area', d: `M${run[0].x} 100L${line}V100z` }),
            svg('path', { class: 'graph-line', d: `M${line}h0` })];
    });
    const picture = svg('svg',
        { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': true }, paths);
    return { picture, points, top, spanMs };
}

/**
 * The newest value, beside a small graph of the last minute.
 * @param {Measure} measure
 * @param {Session} session
 * @param {Sample[]} samples
 */
export function sparkline(measure, session, samples) {
    return h('div', { class: `sparkline graph-${measure.member}` },
        h('span', null, measure.format(samples.at(-1)?.[measure.member] ?? null)),
        plot(measure, session, samples, MINUTE_MS).picture);
}

/**
 * A card with the newest value, its limit and a graph. Pointing at that shows an earlier value.
 * @param {Measure} measure
 */
export function graphCard(measure) {
    const [value, note, scale, since] = [h('strong'), h('span'), h('span'), h('span')];
    const holder = h('div', { class: 'graph-picture' });
    const cursor = h('div', { class: 'graph-cursor', hidden: true });
    const area = h('div', { class: 'graph-plot' }, holder, scale, cursor);
    /** @type {ReturnType<typeof plot>['points']} */
    let points = [];
    /** @type {number | null} */
    let pointedX = null;
    let newest = ['', ''];
    const label = () => {
        const x = pointedX;
        const point = x === null ? undefined
            : points.toSorted((a, b) => Math.abs(a.x - x) - Math.abs(b.x - x))[0];
        [value.textContent, note.textContent] =
            point ? [measure.format(point.value), `at ${formatClock(point.at)}`] : newest;
        cursor.hidden = !point;
        cursor.style.left = `${point?.x ?? 0}%`;
    };
    area.onpointermove = area.onpointerleave = ({ type, clientX }) => {
        const { left, width } = area.getBoundingClientRect();
        pointedX = type === 'pointermove' ? (clientX - left) / width * 100 : null;
        label();
    };
    return {
        element: h('section',
            { class: `card graph graph-${measure.member}`, 'aria-label': measure.title },
            h('h2', null, measure.title), h('p', null, value, ' ', note), area,
            h('footer', null, since, h('span', null, 'now'))),
        /**
         * @param {Session} session
         * @param {Sample[]} samples
         */
        update(session, samples) {
            const last = samples.at(-1);
            const drawn = plot(measure, session, samples, KEPT_MS);
            points = drawn.points;
            newest = [measure.format(last?.[measure.member] ?? null),
                `of ${measure.format(measure.limit(session.limits))}`];
            fill(holder, drawn.picture);
            scale.textContent = measure.format(drawn.top);
            since.textContent = `${formatDuration(Math.round(drawn.spanMs / 1000) * 1000)} ago`;
            label();
        },
    };
}
