// Keys that mean the same in every tab.

/** @param {KeyboardEvent} event Whether it is the way out of a box that takes every other key. */
export function isWayOut(event) {
    return event.key === 'Escape' && event.shiftKey;
}
