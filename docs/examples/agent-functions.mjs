// An agent whose tools are functions of your own, over the REST API.
import { Agent, run, tool } from '@openai/agents';
import { z } from 'zod';

const url = process.env.HUTCH_URL ?? 'http://localhost:7420';
const headers = { Authorization: `Bearer ${process.env.HUTCH_KEY}` };

/** @type {(method: string, route: string, body?: string) => Promise<Response>} */
async function api(method, route, body) {
    const reply = await fetch(`${url}/v1/${route}`, { method, headers, body });
    // The model is shown what a tool throws, so it gets the error's message and hint.
    if (!reply.ok) throw new Error(await reply.text());
    return reply;
}

const session = `sessions/${JSON.parse(await (await api('POST', 'sessions')).text()).id}`;
/** @type {(path: string) => string} */
const file = (path) => `${session}/files?${new URLSearchParams({ path })}`;

const tools = [
    tool({
        name: 'shell',
        description: 'Runs a bash command, and gives its output and exit code.',
        parameters: z.object({ command: z.string() }),
        execute: async ({ command }) => {
            const request = JSON.stringify({ command, max_output_bytes: 30000 });
            return (await api('POST', `${session}/exec`, request)).text();
        },
    }),
    tool({
        name: 'write_file',
        description: 'Makes or replaces a text file.',
        parameters: z.object({ path: z.string(), text: z.string() }),
        execute: async ({ path, text }) => (await api('PUT', file(path), text)).text(),
    }),
    tool({
        name: 'view_png',
        description: 'Shows a PNG file.',
        parameters: z.object({ path: z.string() }),
        execute: async ({ path }) => {
            const data = new Uint8Array(await (await api('GET', file(path))).arrayBuffer());
            return { type: 'image', image: { data, mediaType: 'image/png' } };
        },
    }),
];

try {
    const instructions = await (await api('GET', `${session}/prompt`)).text();
    const agent = new Agent({ name: 'analyst', instructions, tools });
    console.log((await run(agent, process.argv[2])).finalOutput);
} finally {
    await api('DELETE', session);
}
