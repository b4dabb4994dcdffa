// What the API reference makes of an OpenAPI document. No browser is needed.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';

const load = (path) => import(`${process.env.HUTCH_CONSOLE}/${path}`);
const { curlOf } = await load('pages/reference/curl.js');
const {
    choicesOf, fieldsOf, matches, operationsOf, resolve, rulesOf, typeOf,
} = await load('pages/reference/openapi.js');

const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
const api = {
    security: [{ key: [] }],
    paths: {
        '/v1/trees/{tree}': {
            parameters: [{ name: 'tree', in: 'path' }, { name: 'at', in: 'query' }],
            put: {
                operationId: 'plant',
                parameters: [{ name: 'at', in: 'query', required: true }],
                requestBody: { content: { 'application/json': { schema: ref('Tree') } } },
            },
        },
        '/healthz': { get: { operationId: 'health', security: [] } },
    },
    components: {
        schemas: {
            Tree: {
                type: 'object',
                required: ['label'],
                properties: {
                    label: { ...ref('Label'), description: 'near' },
                    branches: { type: ['array', 'null'], items: ref('Tree') },
                },
            },
            Label: { type: 'string', description: 'far', maxLength: 4096, default: 'it\'s $HOME' },
            Loop: ref('Loop'),
        },
    },
};
const [plant, health] = operationsOf(api);

test('references are followed, and one that leads nowhere is named', () => {
    const [label, branches] = fieldsOf(api, ref('Tree'));
    assert.equal(resolve(api, label.schema).description, 'near');
    assert.deepEqual([label.required, branches.required], [true, false]);
    assert.deepEqual(fieldsOf(api, branches.schema).map((f) => f.name), ['label', 'branches']);
    assert.throws(() => resolve(api, ref('Loop')), /Loop/);
    assert.throws(() => resolve(api, ref('Gone')), /Gone/);
});

test('types and rules are put in words', () => {
    assert.equal(typeOf(api, api.components.schemas.Tree.properties.branches),
        'array of Tree or null');
    assert.equal(typeOf(api, { type: 'object', additionalProperties: ref('Label') }),
        'map of string');
    assert.equal(typeOf(api, { oneOf: [{ const: 'a' }, { const: 'b' }] }), 'string');
    assert.equal(typeOf(api, {}), 'any');
    assert.deepEqual(rulesOf(api, ref('Label')),
        [['At most 4,096 bytes', []], ['Default', ['it\'s $HOME']]]);
    const either = { oneOf: [{ required: ['a'] }, { required: ['b'] }] };
    assert.deepEqual(rulesOf(api, either), [['Needs exactly one of', ['a', 'b']]]);
    assert.deepEqual(choicesOf(api, either), []);
    assert.deepEqual(choicesOf(api, { oneOf: [ref('Tree'), { const: 'x' }] }).map((c) => c.name),
        ['Tree', 'x']);
});

test('a search looks at routes and at the names of fields', () => {
    assert.ok(matches(api, plant, ' PUT branches '));
    assert.ok(!matches(api, plant, 'put roots'));
});

test('a shell reads the curl line as it is meant', () => {
    const words = (operation) => execFileSync('sh', ['-c',
        `curl() { printf '%s\\n' "$@"; }; HUTCH_KEY=k; ${curlOf(api, operation, 'http://h')}`,
    ], { encoding: 'utf8' }).trim().split('\n');
    assert.deepEqual(words(plant), ['-X', 'PUT', 'http://h/v1/trees/TREE?at=AT',
        '-H', 'Authorization: Bearer k', '-d', '{"label":"it\'s $HOME"}']);
    assert.deepEqual(words(health), ['http://h/healthz']);
});
