// The generation of the SDK that is under test, and what all of its tests need.
import { setTimeout as sleep } from 'node:timers/promises';

export const sdk = await import(process.env.E2B_PACKAGE);
export const isLatest = process.env.E2B_PACKAGE === 'e2b';

/** A sandbox that is killed when the test ends. */
export async function sandboxFor(t, options = {}, Kind = sdk.Sandbox) {
    const sandbox = await Kind.create(options);
    t.after(() => sandbox.kill());
    return sandbox;
}

/** The first true value of condition(). */
export async function waitFor(condition, what) {
    for (const deadline = Date.now() + 20000; Date.now() < deadline; await sleep(10)) {
        const value = await condition();
        if (value) return value;
    }
    throw new Error(`gave up waiting for ${what}`);
}
