description: opencode, whose models are named like anthropic/NAME or openai/NAME
install: npm install --global opencode-ai
# It offers the models of each provider whose key is set, and those of its makers' own service.
upstreams:
  - name: anthropic
    env:
      ANTHROPIC_API_KEY: placeholder
      # It would want /v1 in ANTHROPIC_BASE_URL, and the programs that it runs would not.
      OPENCODE_CONFIG_CONTENT: >-
        {"disabled_providers": ["opencode"],
        "provider": {"anthropic": {"options": {"baseURL": "{url}/v1"}}}}
  - name: openai
    env:
      OPENAI_API_KEY: placeholder
      OPENAI_BASE_URL: '{url}/v1'
      OPENCODE_CONFIG_CONTENT: '{"disabled_providers": ["opencode"]}'
# The session is the sandbox, and nobody is there to answer a prompt. Without a title, it would ask
# a model for one.
command: [opencode, run, --format=json, --auto, --title=Task]
model: ['--model={model}']
resume: ['--session={conversation_id}']
env:
  OPENCODE_DISABLE_AUTOUPDATE: '1'
  OPENCODE_DISABLE_MODELS_FETCH: '1'
  OPENCODE_DISABLE_LSP_DOWNLOAD: '1'
lines:
  - {conversation_id: sessionID}
  - {when: {type: text}, message: part.text}
  - when: {type: tool_use}
    tool: part.tool
    detail: [part.state.input.command, part.state.input.filePath, part.state.title]
  - when: {type: step_finish}
    input_tokens: [part.tokens.input, part.tokens.cache.read, part.tokens.cache.write]
    cached_input_tokens: [part.tokens.cache.read]
    output_tokens: [part.tokens.output, part.tokens.reasoning]
  - {when: {type: step_finish, part.reason: tool-calls}, next_turn: true}
  - {when: {type: error}, failure: [error.data.message, error.name]}
