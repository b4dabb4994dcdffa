// Puts one of the JavaScript clients in the hands of test_mcp_clients.py, which has the protocol.
import { createInterface } from 'node:readline';

const [kind, transportKind] = process.argv.slice(2);
const { HUTCH_URL, HUTCH_KEY, TEMPLATE } = process.env;

async function load() {
    const isStateless = kind === 'client';
    const modules = isStateless
        ? ['client', 'client/stdio']
        : ['sdk/client/index.js', 'sdk/client/streamableHttp.js', 'sdk/client/stdio.js'];
    const { Client, StdioClientTransport, StreamableHTTPClientTransport } = Object.assign(
        {}, ...await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`))));
    const client = new Client({ name: 'test', version: '1' },
        isStateless ? { versionNegotiation: { mode: { pin: '2026-07-28' } } } : {});
    await client.connect(transportKind === 'stdio'
        ? new StdioClientTransport(
            { command: 'hutch', args: ['mcp', '--template', TEMPLATE], env: process.env })
        : new StreamableHTTPClientTransport(new URL(`${HUTCH_URL}/mcp?template=${TEMPLATE}`),
            { requestInit: { headers: { Authorization: `Bearer ${HUTCH_KEY}` } } }));
    const call = (params, options) => isStateless
        ? client.callTool(params, options) : client.callTool(params, undefined, options);
    return { client, call };
}

const say = (message) => console.log(JSON.stringify(message));
const { client, call } = await load();
let controller = null;

for await (const line of createInterface({ input: process.stdin })) {
    const order = JSON.parse(line);
    if (order.do === 'cancel') {
        controller.abort();
        continue;
    }
    controller = new AbortController();
    const { signal } = controller;
    const onprogress = order.progress ? (progress) => say({ progress }) : undefined;
    (order.do === 'list' ? client.listTools() : call(order.params, { signal, onprogress })).then(
        (result) => say({ result }),
        (error) => say(signal.aborted
            ? { cancelled: true } : { error: { code: error.code, message: error.message } }));
}
await client.close();
