description: OpenAI's Codex CLI
install: npm install --global @openai/codex
upstreams: [{name: openai}]
command:
  - codex
  - exec
  - --json
  - --skip-git-repo-check
  # The session is the sandbox, and nobody is there to answer a prompt.
  - --dangerously-bypass-approvals-and-sandbox
  # These would call hosts other than the model's.
  - --config=features.plugins=false
  - --config=features.apps=false
  - --config=analytics.enabled=false
  # Its own provider wants a login and tries WebSockets, which the broker does not carry.
  - --config=model_provider="hutch"
  - --config=model_providers.hutch={name="hutch",base_url="{url}/v1",wire_api="responses"}
model: ['--model={model}']
resume: [resume, '{conversation_id}', '-']
# Given a name that it does not know, it begins a new conversation without a word.
keeps_id: true
usage_scope: conversation
lines:
  - {when: {type: thread.started}, conversation_id: thread_id}
  - {when: {type: item.completed, item.type: agent_message}, message: item.text}
  - {when: {type: item.completed, item.type: error}, notice: item.message}
  - {when: {type: item.started, item.type: command_execution}, tool: item.type, detail: [item.command]}
  - {when: {type: item.started, item.type: mcp_tool_call}, tool: item.tool}
  - {when: {type: item.completed, item.type: web_search}, tool: item.type, detail: [item.query]}
  - {when: {type: item.completed, item.type: file_change}, tool: item.type, detail: [item.changes.0.path]}
  - {when: {type: error}, notice: message}
  - when: {type: turn.completed}
    input_tokens: [usage.input_tokens]
    cached_input_tokens: [usage.cached_input_tokens]
    output_tokens: [usage.output_tokens]
  - {when: {type: turn.failed}, failure: [error.message]}
