// Notes which methods of the SDK's classes are called, so that a test can name those that are not.
import assert from 'node:assert/strict';

/**
 * Watches the classes of `objects`, and returns a check that each method has been called since.
 * JavaScript does not know what TypeScript keeps private, so `hidden` names those.
 */
export function watchMethods(objects, hidden = []) {
    const unused = new Set();
    for (const prototype of objects.map(Object.getPrototypeOf)) {
        for (const [name, { value }] of Object.entries(
            Object.getOwnPropertyDescriptors(prototype),
        )) {
            if (typeof value !== 'function' || name === 'constructor' || hidden.includes(name))
                continue;
            const whole = `${prototype.constructor.name}.${name}`;
            unused.add(whole);
            prototype[name] = function (...args) {
                unused.delete(whole);
                return value.apply(this, args);
            };
        }
    }
    assert.notEqual(unused.size, 0);
    return () => assert.deepEqual([...unused], []);
}
