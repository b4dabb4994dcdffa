// A sandbox agent written for E2B. Only its environment variables point at hutch.
import { run } from '@openai/agents';
import { SandboxAgent } from '@openai/agents/sandbox';
import { E2BSandboxClient } from '@openai/agents-extensions/sandbox/e2b';

const agent = new SandboxAgent({ name: 'analyst' });
const result = await run(agent, process.argv[2], { sandbox: { client: new E2BSandboxClient() } });
console.log(result.finalOutput);
