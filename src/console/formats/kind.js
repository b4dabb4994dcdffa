// Which preview a file gets. The name decides: a wrong one can only give a preview that fails.

/** @typedef {'text' | 'markdown' | 'table' | 'image' | 'html' | 'document'} Kind */

/** The pictures that browsers draw themselves. */
const IMAGE_TYPES = new Map([
    ['avif', 'image/avif'],
    ['bmp', 'image/bmp'],
    ['gif', 'image/gif'],
    ['ico', 'image/x-icon'],
    ['jpeg', 'image/jpeg'],
    ['jpg', 'image/jpeg'],
    ['png', 'image/png'],
    ['svg', 'image/svg+xml'],
    ['webp', 'image/webp'],
]);

/** @type {[Kind, string[]][]} */
const KINDS = [
    ['markdown', ['md', 'markdown']],
    ['table', ['csv', 'tsv']],
    ['image', [...IMAGE_TYPES.keys()]],
    ['html', ['html', 'htm']],
    ['document', ['pdf', 'docx', 'doc', 'odt', 'rtf', 'pptx', 'ppt', 'odp', 'odg']],
    ['document', ['xlsx', 'xls', 'ods', 'tif', 'tiff']],
];

/** @param {string} name */
export function extensionOf(name) {
    return /[^/]\.([^./]+)$/.exec(name)?.[1].toLowerCase() ?? '';
}

/**
 * Any other file is tried as text, and its bytes say whether it is.
 * @param {string} name
 * @returns {Kind}
 */
export function kindOf(name) {
    const extension = extensionOf(name);
    return KINDS.find(([, extensions]) => extensions.includes(extension))?.[0] ?? 'text';
}

/** @param {string} name */
export function imageTypeOf(name) {
    return IMAGE_TYPES.get(extensionOf(name));
}
