// Writes an operation as a line for a shell. It is never given the key, and names $HUTCH_KEY.

import { fieldsOf, resolve } from './openapi.js';

/** @typedef {import('./openapi.js').Part} Part */

/** @type {(text: string) => string} */
const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @type {(name: string) => string} */
const blank = (name) => name.toUpperCase().replace(/\W/g, '_');

/**
 * Words in capitals are for the reader to fill in.
 * @param {Part} api
 * @param {import('./openapi.js').Operation} operation
 * @param {string} origin
 */
export function curlOf(api, { method, path, parameters, body, needsKey }, origin) {
    const query = parameters.filter((parameter) => parameter.in === 'query' && parameter.required)
        .map(({ name }) => `${name}=${blank(name)}`).join('&');
    const route = path.replace(/\{(\w+)\}/g, (_, name) => blank(name));
    const url = quote(`${origin}${route}${query && `?${query}`}`);
    const lines = [method === 'GET' ? `curl ${url}` : `curl -X ${method} ${url}`];
    if (needsKey) {
        lines.push('-H "Authorization: Bearer $HUTCH_KEY"');
    }
    const json = body?.content?.['application/json'];
    if (json) {
        lines.push(`-d ${quote(JSON.stringify(json.example ?? sample(api, json.schema)))}`);
    } else if (body) {
        lines.push('-T FILE');
    }
    return lines.join(' \\\n  ');
}

/**
 * The required fields, for a body that has no example.
 * @param {Part} api
 * @param {Part} schema
 * @param {string} name
 * @returns {unknown}
 */
function sample(api, schema = {}, name = 'value') {
    const whole = resolve(api, schema);
    const given = whole.const ?? whole.default ?? whole.enum?.[0];
    if (given !== undefined) {
        return given;
    }
    switch ([whole.type].flat()[0]) {
    case 'string':
        return blank(name);
    case 'integer':
    case 'number':
        return whole.minimum ?? 0;
    case 'boolean':
        return true;
    case 'array':
        return [];
    default:
        return Object.fromEntries(fieldsOf(api, whole).filter((field) => field.required)
            .map((field) => [field.name, sample(api, field.schema, field.name)]));
    }
}
