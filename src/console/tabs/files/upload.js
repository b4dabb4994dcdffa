// Takes files from a picker or a drop, asks about those that are there already, and sends them.

import { Api, ApiError, hasCode, withQuery } from '../../lib/api.js';
import { currentKey } from '../../lib/auth.js';
import { h } from '../../lib/dom.js';
import { formatCount } from '../../lib/format.js';
import { formDialog } from '../../ui/dialogs.js';
import { toastError } from '../../ui/toasts.js';
import { button } from '../../ui/widgets.js';
import { join } from './paths.js';
import { startTransfer } from './transfers.js';

/** @typedef {import('../../lib/view.js').TabView} TabView */
/** @typedef {{name: string, file: File}} Chosen In a dropped folder, the name has slashes. */

const MOST_FILES = 1000;

/** @param {unknown[]} chosen */
function checkCount(chosen) {
    if (chosen.length > MOST_FILES) {
        throw new Error(`An upload takes at most ${formatCount(MOST_FILES, 'file')}. `
            + 'Pack them into an archive.');
    }
}

/**
 * fetch() tells nothing of an upload's progress.
 * @param {string} url
 * @param {File} file
 * @param {AbortSignal} signal
 * @param {(bytes: number) => void} progress
 * @returns {Promise<void>}
 */
function send(url, file, signal, progress) {
    return new Promise((resolve, reject) => {
        const request = new XMLHttpRequest();
        request.open('PUT', url);
        request.setRequestHeader('Authorization', `Bearer ${currentKey()}`);
        request.responseType = 'json';
        request.upload.onprogress = (event) => progress(event.loaded);
        request.onloadend = () => {
            const { status, response } = request;
            if (status === 200) {
                resolve();
            } else if (response?.error?.message) {
                reject(new ApiError(status, response.error));
            } else {
                reject(new Error(status ? `HTTP status ${status}`
                    : 'The connection broke, or the file could not be read.'));
            }
        };
        signal.addEventListener('abort', () => request.abort());
        request.send(file);
    });
}

/**
 * Gives the names to leave out, or undefined if nothing is to be sent.
 * @param {string[]} taken
 */
function askAbout(taken) {
    const boxes = taken.map(() => h('input', { type: 'checkbox', checked: true }));
    const several = taken.length > 1;
    return formDialog({
        title: several ? `Replace ${taken.length} files?` : 'Replace this file?',
        body: [
            h('p', null, several ? 'These are there already.' : 'It is there already.',
                ' Untick a file to keep it, and upload only the others.'),
            h('div', null, taken.map((name, index) => (
                h('label', { class: 'files-choice' }, boxes[index], h('bdi', null, name)))))],
        action: 'Replace',
        danger: true,
        submit: () => taken.filter((_, index) => !boxes[index].checked),
    });
}

/**
 * @param {TabView} view
 * @param {string} directory
 * @param {Chosen[]} chosen
 */
async function upload({ base }, directory, chosen) {
    checkCount(chosen);
    // The view's own client would drop the upload if the person moved on meanwhile.
    const api = new Api();
    const taken = [];
    for (const { name } of chosen) {
        try {
            await api.get(`${base}/files/stat`, { path: join(directory, name) });
            taken.push(name);
        } catch (error) {
            // With any but the first, the upload fails too, and says so in its row.
            if (!hasCode(error, 'not_found', 'forbidden', 'invalid_argument', 'conflict')) {
                throw error;
            }
        }
    }
    const kept = taken.length ? await askAbout(taken) : [];
    for (const { name, file } of chosen.filter((one) => kept && !kept.includes(one.name))) {
        const url = withQuery(`${base}/files`, { path: join(directory, name) });
        startTransfer(base, {
            way: 'upload',
            name,
            size: file.size,
            run: (signal, progress) => send(url, file, signal, progress),
        });
    }
}

/**
 * @param {FileSystemEntry} entry
 * @param {Chosen[]} chosen Is added to.
 */
async function gather(entry, chosen) {
    if (entry.isFile) {
        /** @type {File} */
        const file = await new Promise((resolve, reject) => {
            /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject);
        });
        chosen.push({ name: entry.fullPath.slice(1), file });
        checkCount(chosen);
        return;
    }
    const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
    /** @type {() => Promise<FileSystemEntry[]>} */
    const more = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    for (let batch; (batch = await more()).length;) {
        for (const child of batch) {
            await gather(child, chosen);
        }
    }
}

/** @param {DataTransfer} dropped */
async function filesOf(dropped) {
    // The items can be read only until the event's handler returns.
    const items = [...dropped.items].map((item) => (
        { entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
    /** @type {Chosen[]} */
    const chosen = [];
    for (const { entry, file } of items) {
        if (entry?.isDirectory) {
            await gather(entry, chosen);
        } else if (file) {
            chosen.push({ name: file.name, file });
        }
    }
    if (!chosen.length) {
        throw new Error('What was dropped holds no files.');
    }
    return chosen;
}

/**
 * Lets files be dropped anywhere on the view, and gives the button for picking them.
 * @param {TabView} view
 * @param {string} directory
 */
export function acceptUploads(view, directory) {
    const { root } = view;
    root.ondragover = (event) => {
        if (event.dataTransfer?.types.includes('Files')) {
            event.preventDefault();
            root.classList.add('files-dropping');
        }
    };
    root.ondragleave = () => root.classList.remove('files-dropping');
    root.ondrop = (event) => {
        root.classList.remove('files-dropping');
        if (event.dataTransfer?.types.includes('Files')) {
            event.preventDefault();
            filesOf(event.dataTransfer).then((chosen) => upload(view, directory, chosen))
                .catch(toastError);
        }
    };

    const picker = h('input', { type: 'file', multiple: true, hidden: true });
    picker.onchange = () => {
        const chosen = [...picker.files ?? []].map((file) => ({ name: file.name, file }));
        picker.value = '';
        upload(view, directory, chosen).catch(toastError);
    };
    return [picker, button('Upload', () => picker.click(), { icon: 'upload', kind: 'primary' })];
}
