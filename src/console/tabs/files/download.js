// Saves a file, or a directory as a zip. The key must travel in a header, so the page itself
// fetches the bytes. Large ones go straight to the disk where the browser lets a page do that.

import { Api, isAbort } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { MIB } from '../../lib/format.js';
import { startTransfer } from './transfers.js';

const STREAM_FROM_BYTES = 64 * MIB;
const BLOB_KEPT_MS = 60000;

/**
 * Gives null if the browser cannot write files, and rejects if the person cancels.
 * @param {string} suggestedName
 * @returns {Promise<FileSystemFileHandle | null>}
 */
async function askForPlace(suggestedName) {
    try {
        return await /** @type {any} */ (window).showSaveFilePicker?.({ suggestedName }) ?? null;
    } catch (error) {
        if (isAbort(error)) {
            throw error;
        }
        return null;
    }
}

/**
 * @param {ReadableStream} bytes
 * @param {string} name
 */
async function saveAsBlob(bytes, name) {
    // With this type, it can never be opened as a page of the console's origin.
    const headers = { 'Content-Type': 'application/octet-stream' };
    const url = URL.createObjectURL(await new Response(bytes, { headers }).blob());
    h('a', { href: url, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(url), BLOB_KEPT_MS);
}

/**
 * @param {string} base The session's route.
 * @param {import('./paths.js').Entry} entry
 * @param {boolean} isDirectory
 */
export async function download(base, entry, isDirectory) {
    const name = isDirectory ? `${entry.path === '/' ? 'root' : entry.name}.zip` : entry.name;
    const size = entry.type === 'file' ? entry.size_bytes : undefined;
    const place = (size ?? Infinity) >= STREAM_FROM_BYTES && await askForPlace(name);
    const query = { path: entry.path, format: isDirectory ? 'zip' : null };
    startTransfer(base, {
        way: 'download',
        name,
        size,
        async run(signal, progress) {
            const response = await new Api(signal)
                .fetch('GET', `${base}/files${isDirectory ? '/archive' : ''}`, { query });
            let count = 0;
            const bytes = /** @type {ReadableStream} */ (response.body)
                .pipeThrough(new TransformStream({
                    transform(chunk, controller) {
                        progress(count += chunk.length);
                        controller.enqueue(chunk);
                    },
                }));
            try {
                await (place ? bytes.pipeTo(await place.createWritable())
                    : saveAsBlob(bytes, name));
            } catch (error) {
                throw error instanceof TypeError ? new Error(
                    'It broke off: the file shrank, the connection was lost, '
                    + 'or the browser has no room for it.') : error;
            }
        },
    });
}
