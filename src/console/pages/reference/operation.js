// All that the reference says of one operation.

import { h } from '../../lib/dom.js';
import { href } from '../../lib/view.js';
import { markdown } from '../../ui/markdown.js';
import { badge, copyButton } from '../../ui/widgets.js';
import { curlOf } from './curl.js';
import { choicesOf, fieldsOf, resolve, rulesOf, typeOf } from './openapi.js';

/** @typedef {import('./openapi.js').Part} Part */
/** @typedef {import('../../lib/dom.js').Child} Child */

/** @type {Record<string, string>} */
const ACCESS = {
    host: 'The host’s admins',
    tenant: 'Admins',
    manage: 'Admins’ and agents’ keys',
    work: 'Admins and agents, by key or session token',
    halt: 'Admins and agents, by key or session token',
    inspect: 'Any role, but a viewer only while the session runs',
    read: 'Any role',
    info: 'Any key or session token',
    public: 'No key is needed',
};

/**
 * A <details> whose content is made when it is first opened, since a schema may hold itself.
 * @param {Child} summary
 * @param {() => Child} draw
 * @param {string} [classes]
 */
export function unfolding(summary, draw, classes) {
    const element = h('details', { class: classes }, h('summary', null, summary));
    element.addEventListener('toggle', () => element.append(h('div', null, draw())),
        { once: true });
    return element;
}

/**
 * @param {Part} api
 * @param {Part} schema
 */
function rules(api, schema) {
    const all = rulesOf(api, schema);
    return all.length > 0 && h('p', { class: 'reference-rules' }, all.map(([words, values]) => (
        h('span', null, words, values.map((value) => [' ', h('code', null, value)])))));
}

/**
 * The fields or the shapes that are inside a schema.
 * @param {Part} api
 * @param {Part} schema
 */
function insideOf(api, schema) {
    const fields = fieldsOf(api, schema);
    const choices = choicesOf(api, schema);
    return {
        label: fields.length ? 'Its fields' : choices.length > 0 && 'It is one of these',
        draw: () => fieldList(api, [...fields, ...choices]),
    };
}

/**
 * @param {Part} api
 * @param {(import('./openapi.js').Field & {place?: string, description?: string})[]} fields
 * @returns {Child}
 */
function fieldList(api, fields) {
    return h('dl', { class: 'reference-fields' }, fields.map((field) => {
        const { name, required, schema, place } = field;
        const description = field.description ?? resolve(api, schema).description;
        const { label, draw } = insideOf(api, schema);
        return h('div', null,
            h('dt', null, h('code', null, name),
                h('span', { class: 'muted' }, typeOf(api, schema), place && `, in the ${place}`),
                required && h('span', { class: 'reference-required' }, 'required')),
            h('dd', null, description && markdown(description), rules(api, schema),
                label && unfolding(label, draw)));
    }));
}

/**
 * @param {Part} api
 * @param {Part} content By media type.
 * @param {boolean} folded
 */
function drawContent(api, content = {}, folded) {
    return Object.entries(content).map(([type, { schema }]) => {
        const title = [h('code', null, type), schema && `: ${typeOf(api, schema)}`];
        const { label, draw } = insideOf(api, schema ?? {});
        return label && folded ? unfolding(title, draw)
            : h('div', null, h('p', { class: 'muted small-text' }, title),
                rules(api, schema ?? {}), label && draw());
    });
}

/**
 * @param {Part} api
 * @param {[string, Part]} reply
 */
function drawReply(api, [status, { description, content, headers = {} }]) {
    const isGood = /^[123]/.test(status);
    const names = Object.keys(headers).filter((name) => name !== 'X-Request-Id');
    return h('div', { class: 'reference-reply' },
        badge(status === 'default' ? 'else' : status, isGood ? 'good' : 'bad'),
        h('div', null, markdown(description ?? ''), drawContent(api, content, true),
            names.length > 0 && unfolding('Headers', () => fieldList(api, names.map((name) => (
                { name, required: false, schema: {}, ...resolve(api, headers[name]) }))))));
}

/**
 * @param {Part} api
 * @param {import('./openapi.js').Operation} operation
 */
export function drawOperation(api, operation) {
    const { id, description, access, parameters, body, replies } = operation;
    const curl = curlOf(api, operation, location.origin);
    const link = `${location.origin}/${href(['api'], { show: id })}`;
    /** @type {(title: string, ...content: Child[]) => HTMLElement} */
    const part = (title, ...content) => h('section', null, h('h3', null, title), ...content);
    return h('div', { class: 'stack reference-body' },
        description && markdown(description),
        h('div', { class: 'row muted small-text' },
            access && [badge(access), ACCESS[access]],
            h('span', { class: 'grow' }), h('code', null, id),
            copyButton('Copy a link to this route', link)),
        h('div', { class: 'reference-curl' }, h('pre', null, curl),
            copyButton('Copy the command', curl)),
        parameters.length > 0 && part('Parameters', fieldList(api, parameters.map((one) => ({
            name: one.name, required: one.required, schema: one.schema ?? {}, place: one.in,
            description: one.description,
        })))),
        body && part('Body', body.description && markdown(body.description),
            drawContent(api, body.content, false)),
        part('Replies', replies.map((reply) => drawReply(api, reply))));
}
