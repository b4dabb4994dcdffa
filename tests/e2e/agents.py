"""A fake coding CLI. It is bash, so its task is a script, with functions that print its lines."""

import json

FUNCTIONS = r"""
line() { printf '{"is": "%s", "of": %s}\n' "$1" "$2"; }
say() { line say "\"$1\""; }
line id '"talk-1"'
"""

# The fake calls no model, so nothing is ever sent to this.
UPSTREAM = {"name": "model", "url": "http://model.invalid", "tenants": ["*"]}

FAKE = {
    "description": "It runs its task.",
    "upstreams": [{"name": "model"}],
    "command": ["bash", "-s", "--", "{url}/v1"],
    "model": ["--model", "{model}"],
    "resume": ["--resume={conversation_id}"],
    "keeps_id": True,
    "task_prefix": FUNCTIONS,
    "lines": [
        {"when": {"is": "id"}, "conversation_id": "of"},
        {"when": {"is": "say"}, "message": "of"},
        {"when": {"is": "note"}, "notice": "of"},
        {"when": {"is": "tools"}, "each": "of", "where": {"hidden": None}, "tool": "name",
         "detail": ["file", "words.0"]},
        {"when": {"is": "used"}, "input_tokens": ["of.0", "of.1"], "output_tokens": ["of.2"]},
        {"when": {"is": "turn"}, "next_turn": True},
        {"when": {"is": "spent", "of": True}, "out_of_turns": True},
        {"when": {"is": "fail"}, "failure": ["of"]},
    ],
}

# Lines for a configuration, and the fields for a template whose sessions have the fake.
WITH_FAKE = f"upstreams: {json.dumps([UPSTREAM])}\nagents: {json.dumps({'fake': FAKE})}\n"
OFFERS_FAKE = {"agents": ["fake"], "credentials": ["model"]}
