// The previews that are pictures: an image, and a document's pages as the session draws them.

import { hasCode } from '../../lib/api.js';
import { can } from '../../lib/auth.js';
import { fill, h } from '../../lib/dom.js';
import { emptyState, errorState, forbiddenState, loadingState } from '../../ui/states.js';
import { explain } from '../../ui/toasts.js';
import { button } from '../../ui/widgets.js';
import { pictureUrl } from './read.js';

/** @typedef {import('./file.js').Stage} Stage */

const CSS_DPI = 96;
/** Each call converts the whole document, so it is asked for the next pages too. */
const PAGES_AT_ONCE = 4;
const PAGES_KEPT = 24;

/** @param {Stage} stage */
export async function previewImage({ view, entry, signal, controls }) {
    const image = h('img', { src: await pictureUrl(view, entry.path, signal), alt: entry.name });
    try {
        await image.decode();
    } catch {
        return emptyState('image', 'No preview of this file',
            'It is damaged, or is not the kind of picture that its name says.');
    }
    controls.append(h('span', { class: 'muted small-text' },
        `${image.naturalWidth} × ${image.naturalHeight}`));
    return h('div', { class: 'files-canvas files-image' }, image);
}

/** The pages that have been drawn, as base64. */
class Pages {
    /** @type {Map<number, string>} */
    #drawn = new Map();
    dpi = devicePixelRatio > 1 ? CSS_DPI * 1.5 : CSS_DPI;
    total = 0;

    /** @param {Stage} stage */
    constructor(stage) {
        this.stage = stage;
    }

    /**
     * @param {number} number
     * @param {AbortSignal} signal
     * @param {number} [count]
     * @returns {Promise<string>}
     */
    async get(number, signal, count = Math.min(PAGES_AT_ONCE, this.total - number + 1)) {
        const { view, entry } = this.stage;
        if (!this.#drawn.has(number)) {
            const pages = Array.from({ length: Math.max(count, 1) }, (_, index) => number + index);
            try {
                const reply = await view.api.call('POST', `${view.base}/files/render`,
                    { json: { path: entry.path, pages, dpi: this.dpi }, signal });
                this.total = reply.total_pages;
                [...this.#drawn.keys()].slice(0, -PAGES_KEPT).forEach((n) => this.#drawn.delete(n));
                for (const page of reply.pages) {
                    this.#drawn.set(page.number, page.png);
                }
            } catch (error) {
                if (pages.length > 1 && hasCode(error, 'too_large')) {
                    return this.get(number, signal, 1);
                }
                throw error;
            }
        }
        return this.#drawn.get(number) ?? '';
    }
}

/** @param {Stage} stage */
export async function previewPages(stage) {
    const { view, signal, settings, controls } = stage;
    if (!can('work', view.session())) {
        return forbiddenState('Drawing its pages runs programs in the session, which a viewer '
            + 'may not do. It can be downloaded.');
    }
    const pages = new Pages(stage);
    let number = Math.max(Math.trunc(Number(settings.page)) || 1, 1);
    try {
        await pages.get(number, signal).catch((error) => {
            // The document may have fewer pages than when the address was made.
            if (number === 1 || !hasCode(error, 'invalid_argument')) {
                throw error;
            }
            return pages.get(number = 1, signal);
        });
    } catch (error) {
        if (hasCode(error, 'unsupported')) {
            return emptyState('text', 'This session cannot draw it', explain(error));
        }
        throw error;
    }

    const sheet = h('div', { class: 'files-canvas files-page' });
    const input = h('input', { type: 'number', min: 1, max: pages.total, 'aria-label': 'Page' });
    let turning = new AbortController();
    /** @param {number} wanted */
    const turn = async (wanted) => {
        turning.abort();
        turning = new AbortController();
        const mine = AbortSignal.any([signal, turning.signal]);
        number = Math.min(Math.max(Math.trunc(wanted) || 1, 1), pages.total);
        input.valueAsNumber = number;
        stage.keep({ page: number > 1 ? String(number) : null });
        fill(sheet, loadingState('Drawing the page…'));
        const content = await pages.get(number, mine).then((png) => {
            const src = `data:image/png;base64,${png}`;
            const image = h('img', { src, alt: `Page ${number} of ${pages.total}` });
            image.onload = () => {
                image.width = image.naturalWidth * CSS_DPI / pages.dpi;
            };
            return image;
        }, (error) => errorState(hasCode(error, 'offline') ? explain(error) : error,
            () => turn(number)));
        if (!mine.aborted) {
            fill(sheet, content);
        }
    };
    input.onchange = () => turn(input.valueAsNumber);
    /** @type {(label: string, icon: 'back' | 'next', step: number) => HTMLElement} */
    const stepper = (label, icon, step) => button(label, () => void turn(number + step),
        { icon, small: true, iconOnly: true, disabled: pages.total < 2 });
    controls.append(stepper('Previous page', 'back', -1), input,
        h('span', { class: 'muted small-text' }, `of ${pages.total}`),
        stepper('Next page', 'next', 1));
    await turn(number);
    return sheet;
}
