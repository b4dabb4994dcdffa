// An agent that gets its tools from hutch over MCP.
import { Agent, MCPServerStreamableHttp, run } from '@openai/agents';

const hutch = new MCPServerStreamableHttp({
    name: 'hutch',
    url: `${process.env.HUTCH_URL ?? 'http://localhost:7420'}/mcp`,
    requestInit: {
        headers: {
            Authorization: `Bearer ${process.env.HUTCH_KEY}`,
            // Made on first use. Give each conversation a name of its own.
            'X-Hutch-Session': 'analyst',
        },
    },
    // The SDK would give up on a call after a minute.
    timeout: 600_000,
});

await hutch.connect();
try {
    const agent = new Agent({ name: 'analyst', mcpServers: [hutch] });
    console.log((await run(agent, process.argv[2])).finalOutput);
} finally {
    await hutch.close();
}
