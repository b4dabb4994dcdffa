// Connects as a server's entry in a client's settings says, and prints what a command gave.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

const entry = JSON.parse(process.argv[2]);
const client = new Client({ name: 'settings', version: '1' });
await client.connect(entry.url
    ? new StreamableHTTPClientTransport(new URL(entry.url), { requestInit: entry })
    : new StdioClientTransport(entry));
const command = 'echo $((6 * 7))';
const result = await client.callTool({ name: 'bash_tool', arguments: { command } });
console.log(result.content[0].text);
await client.close();
