import assert from 'node:assert/strict';
import test from 'node:test';

import { sdk } from './sdk.mjs';

test('a sandbox is killed once', async () => {
    const sandbox = await sdk.Sandbox.create();
    assert.equal(await sdk.Sandbox.kill(sandbox.sandboxId), true);
    assert.equal(await sdk.Sandbox.kill(sandbox.sandboxId), false);
});
