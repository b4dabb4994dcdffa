"""A model that follows a script, behind Anthropic's Messages API and OpenAI's Responses API."""

import json
import re

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 100, 40, 7
# The tool by which each CLI runs a command, and its arguments.
SHELLS = {"Bash": lambda script: {"command": script},
          "bash": lambda script: {"command": script, "description": "Do it"},
          "exec_command": lambda script: {"cmd": script},
          "exec": lambda script: f"text(await tools.exec_command({json.dumps({'cmd': script})}))"}


def anthropic_events(number, text, call):
    usage = {"input_tokens": INPUT_TOKENS - CACHED_TOKENS, "output_tokens": 1,
             "cache_read_input_tokens": CACHED_TOKENS, "cache_creation_input_tokens": 0}
    yield {"type": "message_start", "message": {
        "id": f"msg_{number}", "type": "message", "role": "assistant", "content": [],
        "model": "scripted", "usage": usage}}
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
    if call:
        blocks.append(({"type": "tool_use", "id": f"toolu_{number}", "name": call[0], "input": {}},
                       {"type": "input_json_delta", "partial_json": json.dumps(call[1])}))
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "usage": {**usage, "output_tokens": OUTPUT_TOKENS},
           "delta": {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}}
    yield {"type": "message_stop"}


def openai_events(number, text, call):
    response = {"id": f"resp_{number}", "created_at": 1, "model": "scripted"}
    yield {"type": "response.created", "response": response}
    message = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": []}
    yield {"type": "response.output_item.added", "output_index": 0, "item": message}
    yield {"type": "response.output_text.delta", "item_id": message["id"], "output_index": 0,
           "content_index": 0, "delta": text}
    yield {"type": "response.output_item.done", "output_index": 0, "item": {
        **message, "content": [{"type": "output_text", "text": text, "annotations": []}]}}
    if call:
        kind = ({"type": "custom_tool_call", "input": call[1]} if isinstance(call[1], str)
                else {"type": "function_call", "arguments": json.dumps(call[1])})
        item = {**kind, "id": f"fc_{number}", "call_id": f"call_{number}", "name": call[0],
                "status": "completed"}
        yield {"type": "response.output_item.added", "output_index": 1, "item": item}
        yield {"type": "response.output_item.done", "output_index": 1, "item": item}
    yield {"type": "response.completed", "response": {**response, "usage": {
        "input_tokens": INPUT_TOKENS, "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS, "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}}}


class Model:
    """For upstreams.Server. Each request that offers a shell takes the next of `steps`: (text,
    script or None), or a status to fail with. `turns` has those requests' bodies."""

    def __init__(self, secret):
        self.secret, self.steps, self.turns = secret, [], []

    def __call__(self, request):
        data = request.body()
        path = request.path.split("?")[0]
        events = {"/v1/messages": anthropic_events, "/v1/responses": openai_events}.get(path)
        if self.secret not in (request.headers["x-api-key"] or request.headers["Authorization"]):
            return request.reply(b"{}", 401)
        if not events or request.command != "POST":
            return request.reply(b"{}", 404)
        body = json.loads(data)
        offers = [body, *body.get("input", [])]
        names = re.findall(r'"name": "(\w+)"', json.dumps([one.get("tools") for one in offers]))
        shell = next((name for name in names if name in SHELLS), None)
        step = ("A title", None)
        if shell:
            self.turns.append(body)
            step = self.steps.pop(0) if self.steps else 400
        if isinstance(step, int):
            error = {"type": "invalid_request_error", "message": "the script has ended"}
            return request.reply(json.dumps({"type": "error", "error": error}).encode(), step,
                                 {"Content-Type": "application/json"})
        text, script = step
        request.begin(200, {"Content-Type": "text/event-stream"})
        for event in events(len(request.server.seen), text,
                            script and (shell, SHELLS[shell](script))):
            request.chunk(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        request.chunk(b"")
