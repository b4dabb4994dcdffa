// Builds the page. A string that is given as a child is always text.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly (Leaf | readonly (Leaf | readonly Leaf[])[])[]} Child */
/**
 * Attributes by their HTML names. `false`, `null` and `undefined` leave one out, and `true` gives
 * it no value, but for `aria-*`. `onclick` and its kin take a function, and `style` an object.
 * @typedef {Record<string, any>} Attributes
 */

/** These attributes would set only a control's default. */
const PROPERTIES = new Set(['value', 'checked']);

/**
 * @param {Child[]} children
 * @returns {(Node | string)[]}
 */
function flatten(children) {
    return /** @type {any[]} */ (children).flat(Infinity)
        .filter((child) => child !== null && child !== undefined && child !== false)
        .map((child) => (child instanceof Node ? child : String(child)));
}

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {Attributes | null | undefined} attributes
 * @param {Child[]} children
 */
function build(element, attributes, children) {
    fill(element, ...children);
    for (const [name, value] of Object.entries(attributes ?? {})) {
        const isAria = name.startsWith('aria-');
        if (value === null || value === undefined || (value === false && !isAria)) {
            continue;
        } else if (name.startsWith('on')) {
            element.addEventListener(name.slice(2), value);
        } else if (name === 'style') {
            Object.keys(value).forEach((key) => element.style.setProperty(key, value[key]));
        } else if (PROPERTIES.has(name)) {
            Reflect.set(element, name, value);
        } else {
            element.setAttribute(name, value === true && !isAria ? '' : String(value));
        }
    }
    return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes | null} [attributes]
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function h(tag, attributes, ...children) {
    return build(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes | null} [attributes]
 * @param {...Child} children
 * @returns {SVGElementTagNameMap[K]}
 */
export function svg(tag, attributes, ...children) {
    return build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
    const nodes = document.createDocumentFragment();
    flatten(children).forEach((child) => nodes.append(child));
    element.replaceChildren(nodes);
}

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();

/** @param {Element} control What tells it from others: its name, and that of its row. */
function identityOf(control) {
    return JSON.stringify(
        [control.ariaLabel ?? control.textContent, control.closest('tr')?.cells[0].textContent]);
}

/**
 * Fills an element only if `data` differs from last time, so that polling does not take away the
 * focus or a selection. If the focus was inside, it goes to the same control, wherever that now is,
 * or else to the one in its place.
 * @param {Element} element
 * @param {unknown} data
 * @param {() => Child} draw
 */
export function redraw(element, data, draw) {
    const key = JSON.stringify([data]);
    if (shown.get(element) === key) {
        return;
    }
    shown.set(element, key);
    const controls = () => (
        /** @type {HTMLElement[]} */ ([...element.querySelectorAll('a, button')]));
    const before = controls();
    const place = before.findIndex((control) => control === document.activeElement);
    fill(element, draw());
    if (place >= 0) {
        const now = controls();
        const inPlace = now[place] ?? now.at(-1);
        const identity = identityOf(before[place]);
        ([inPlace, ...now].find((one) => one && identityOf(one) === identity) ?? inPlace)?.focus();
    }
}

/** @type {Map<string, Promise<void>>} */
const sheets = new Map();

/**
 * Loads a style sheet once, by its path beneath /console/. It stays, so its classes need a prefix.
 * @param {string} path
 */
export function loadStyles(path) {
    const loading = sheets.get(path) ?? new Promise((resolve, reject) => {
        const link = h('link', {
            rel: 'stylesheet',
            href: `/console/${path}`,
            onload: () => resolve(),
            onerror: () => {
                sheets.delete(path);
                link.remove();
                reject(new Error(`The style sheet ${path} did not load.`));
            },
        });
        document.head.append(link);
    });
    sheets.set(path, loading);
    return loading;
}
