description: Anthropic's Claude Code
install: npm install --global @anthropic-ai/claude-code
upstreams: [{name: anthropic}]
# The session is the sandbox, and nobody is there to answer a prompt.
command: [claude, --print, --verbose, --output-format=stream-json, --dangerously-skip-permissions]
model: ['--model={model}']
max_turns: ['--max-turns={max_turns}']
resume: ['--resume={conversation_id}']
env:
  ANTHROPIC_BASE_URL: '{url}'
  ANTHROPIC_API_KEY: placeholder
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1'
  IS_SANDBOX: '1' # Without it, root may not skip the prompts.
# Input that starts with a slash would be one of its own commands.
task_prefix: "Task:\n"
lines:
  - {when: {type: system, subtype: init}, conversation_id: session_id}
  - {when: {type: system, subtype: api_retry}, notice: error}
  - {when: {type: system, subtype: model_fallback}, notice: content}
  - when: {type: assistant, parent_tool_use_id: null}
    each: message.content
    where: {type: text}
    message: text
  - when: {type: assistant}
    each: message.content
    where: {type: tool_use}
    tool: name
    detail: [input.command, input.file_path, input.pattern, input.url, input.description]
  - when: {type: result}
    text: result
    input_tokens:
      [usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens]
    cached_input_tokens: [usage.cache_read_input_tokens]
    output_tokens: [usage.output_tokens]
  - {when: {type: result, subtype: error_max_turns}, out_of_turns: true}
  - {when: {type: result, is_error: true}, failure: [errors.0, result]}
