// Light or dark: the system's choice, until the person makes one.

import { h } from './dom.js';

const ITEM = 'hutch.theme';
const system = matchMedia('(prefers-color-scheme: dark)');
const changes = new EventTarget();

/** @returns {'light' | 'dark'} */
export function theme() {
    const chosen = localStorage.getItem(ITEM);
    return chosen === 'light' || chosen === 'dark' ? chosen : system.matches ? 'dark' : 'light';
}

function apply() {
    document.documentElement.dataset.theme = theme();
    changes.dispatchEvent(new Event('change'));
}

/** Switching back to what the system has follows the system again. */
export function switchTheme() {
    const wanted = theme() === 'dark' ? 'light' : 'dark';
    if ((wanted === 'dark') === system.matches) {
        localStorage.removeItem(ITEM);
    } else {
        localStorage.setItem(ITEM, wanted);
    }
    apply();
}

/**
 * @param {AbortSignal} signal
 * @param {() => void} listener
 */
export function onTheme(signal, listener) {
    changes.addEventListener('change', listener, { signal });
}

/** @param {string} token Like "--surface". Gives its colour now, as "rgb(...)". */
export function themeColor(token) {
    const probe = document.body.appendChild(h('span', { style: { color: `var(${token})` } }));
    const { color } = getComputedStyle(probe);
    probe.remove();
    return color;
}

system.addEventListener('change', apply);
addEventListener('storage', apply);
apply();
