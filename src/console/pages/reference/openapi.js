// Reads an OpenAPI 3.1 document into the flat lists that the reference shows.

/** @typedef {Record<string, any>} Part Any object of the document. */

/**
 * @typedef {object} Operation
 * @property {string} id
 * @property {string} method
 * @property {string} path
 * @property {string} tag
 * @property {string} summary
 * @property {string} description
 * @property {string} [access]
 * @property {boolean} needsKey
 * @property {Part[]} parameters
 * @property {Part} [body]
 * @property {[string, Part][]} replies
 */

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {boolean} required
 * @property {Part} schema
 */

const METHODS = ['get', 'put', 'post', 'patch', 'delete', 'head', 'options'];

/**
 * Follows `$ref`. What stands beside a reference wins over what it points to.
 * @param {Part} api
 * @param {Part} part
 * @returns {Part}
 */
export function resolve(api, part) {
    const followed = new Set();
    while (part.$ref) {
        const { $ref, ...beside } = part;
        let target = $ref.startsWith('#/') && !followed.has($ref) ? api : undefined;
        for (const step of $ref.split('/').slice(1)) {
            target = target?.[decodeURIComponent(step).replaceAll('~1', '/').replaceAll('~0', '~')];
        }
        if (!target) {
            throw new Error(`The API's description has nothing at ${$ref}.`);
        }
        followed.add($ref);
        part = { ...target, ...beside };
    }
    return part;
}

/**
 * @param {Part} api
 * @returns {Operation[]}
 */
export function operationsOf(api) {
    return Object.entries(api.paths).flatMap(([path, item]) =>
        Object.keys(item).filter((method) => METHODS.includes(method)).map((method) => {
            const operation = item[method];
            const parameters = [...(item.parameters ?? []), ...(operation.parameters ?? [])]
                .map((parameter) => resolve(api, parameter));
            return {
                id: operation.operationId,
                method: method.toUpperCase(),
                path,
                tag: operation.tags?.[0] ?? 'other',
                summary: operation.summary ?? '',
                description: operation.description ?? '',
                access: operation['x-access'],
                needsKey: (operation.security ?? api.security ?? []).length > 0,
                // An operation's own parameter replaces its path's.
                parameters: [...new Map(parameters.map((p) => [`${p.in} ${p.name}`, p])).values()],
                body: operation.requestBody && resolve(api, operation.requestBody),
                replies: Object.entries(operation.responses ?? {})
                    .map(([status, reply]) => [status, resolve(api, reply)]),
            };
        }));
}

/**
 * Whether each word is in an operation's route, its texts, or the name of something that it takes.
 * @param {Part} api
 * @param {Operation} operation
 * @param {string} query
 */
export function matches(api, operation, query) {
    const { id, method, path, tag, summary, description, parameters, body } = operation;
    const fields = fieldsOf(api, body?.content?.['application/json']?.schema ?? {});
    const names = [...parameters, ...fields].map(({ name }) => name);
    const text = [id, method, path, tag, summary, description, ...names].join(' ').toLowerCase();
    return query.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

/**
 * The schema of what an array or a map holds, or else the schema itself.
 * @param {Part} api
 * @param {Part} schema
 */
function innermost(api, schema) {
    const outer = resolve(api, schema);
    const inner = outer.properties ? undefined : (outer.items ?? outer.additionalProperties);
    return inner && typeof inner === 'object' ? resolve(api, inner) : outer;
}

/**
 * One level of fields, so that a schema which holds itself can be opened step by step.
 * @param {Part} api
 * @param {Part} schema
 * @returns {Field[]}
 */
export function fieldsOf(api, schema) {
    const { properties = {}, required = [], allOf = [] } = innermost(api, schema);
    return [
        ...allOf.flatMap((/** @type {Part} */ part) => fieldsOf(api, part)),
        ...Object.entries(properties)
            .map(([name, field]) => ({ name, required: required.includes(name), schema: field })),
    ];
}

/**
 * The shapes that a value may take, each as a field under a name that tells it from the others.
 * @param {Part} api
 * @param {Part} schema
 * @returns {Field[]}
 */
export function choicesOf(api, schema) {
    return alternatives(innermost(api, schema)).filter((choice) => !onlyRequires(choice))
        .map((choice, index) => {
            const whole = resolve(api, choice);
            const tag = whole.properties?.type ?? whole;
            const name = tag.const ?? tag.enum?.join(', ') ?? nameOf(choice) ?? `${index + 1}`;
            return { name: String(name), required: false, schema: choice };
        });
}

/** @type {(schema: Part) => Part[]} */
const alternatives = (schema) => schema.oneOf ?? schema.anyOf ?? [];

/** @type {(schema: Part) => boolean} */
const onlyRequires = (schema) => Object.keys(schema).join() === 'required';

/** @type {(schema: Part) => string | undefined} */
const nameOf = (schema) => schema.$ref?.split('/').at(-1);

/**
 * Like `array of Session` or `integer or null`.
 * @param {Part} api
 * @param {Part} schema
 * @returns {string}
 */
export function typeOf(api, schema) {
    const whole = resolve(api, schema);
    const values = whole.enum ?? ('const' in whole ? [whole.const] : []);
    /** @type {string[]} */
    const types = [whole.type ?? values.map((/** @type {unknown} */ v) =>
        (v === null ? 'null' : typeof v))].flat();
    const words = types.map((type) => {
        if (type === 'array' && whole.items) {
            return `array of ${typeOf(api, whole.items)}`;
        }
        if (type !== 'object') {
            return type;
        }
        if (whole.properties) {
            return nameOf(schema) ?? type;
        }
        const held = whole.additionalProperties;
        return held && Object.keys(held).length ? `map of ${typeOf(api, held)}` : type;
    });
    if (!words.length) {
        words.push(...alternatives(whole).map((choice) => typeOf(api, choice)));
    }
    return [...new Set(words)].join(' or ') || 'any';
}

/** @type {[string, string, string][]} */
const RANGES = [
    ['minimum', 'maximum', ''],
    ['minLength', 'maxLength', ' bytes'],
    ['minItems', 'maxItems', ' items'],
    ['minProperties', 'maxProperties', ' entries'],
];

/**
 * What a value must be, as pairs of words and the values that follow them.
 * @param {Part} api
 * @param {Part} schema
 * @returns {[string, string[]][]}
 */
export function rulesOf(api, schema) {
    const whole = resolve(api, schema);
    /** @type {[string, string[]][]} */
    const rules = [];
    /** @type {(value: unknown) => string} */
    const show = (value) => (typeof value === 'string' && value ? value : JSON.stringify(value));
    const values = whole.enum ?? innermost(api, whole).enum;
    if (values) {
        rules.push([whole.enum ? 'One of' : 'Each is one of', values.map(show)]);
    }
    if ('const' in whole) {
        rules.push(['Always', [show(whole.const)]]);
    }
    for (const [low, high, unit] of RANGES) {
        const [least, most] = [whole[low], whole[high]].map((n) => n?.toLocaleString('en'));
        if (least && most) {
            rules.push([`${least} to ${most}${unit}`, []]);
        } else if (most) {
            rules.push([`At most ${most}${unit}`, []]);
        } else if (least === '1' && unit) {
            rules.push(['Not empty', []]);
        } else if (whole[low]) {
            rules.push([`At least ${least}${unit}`, []]);
        }
    }
    if (whole.pattern) {
        rules.push(['Matches', [whole.pattern]]);
    }
    if (whole.format) {
        rules.push(['Format', [whole.format]]);
    }
    const either = alternatives(whole).filter(onlyRequires).map((c) => c.required.join(' + '));
    if (either.length) {
        rules.push([whole.oneOf ? 'Needs exactly one of' : 'Needs one of', either]);
    }
    if (whole['x-statuses']) {
        rules.push(['Status', whole['x-statuses'].map(show)]);
    }
    if ('default' in whole) {
        rules.push(['Default', [show(whole.default)]]);
    }
    return rules;
}
