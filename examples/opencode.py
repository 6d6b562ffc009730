#!/usr/bin/env python3
"""Plugs opencode in as an agent. Copy this into your project, and add to takeover.toml:

    [agents.opencode]
    command = ["python3", "./opencode.py"]
    reports = "dollars"
    pass_env = ["ANTHROPIC_API_KEY"]

Then name it in a role: --role verify=opencode/anthropic/claude-sonnet-5
"""
import json
import os
import subprocess
import sys


def tell(**message):
    print(json.dumps({"takeover": message}), flush=True)


def failure(error):
    data = error.get("data", {})
    status, detail = data.get("statusCode"), data.get("message", str(error))
    if status == 429:
        return {"kind": "usage_limit"}
    if status in range(400, 500):
        return {"kind": "fatal", "problem": detail, "remedy": "Check opencode's key and model."}
    return {"kind": "unreachable", "detail": detail}


# The home folder is read-only within the fence.
state = os.environ["TAKEOVER_STATE"]
os.environ.update({f"XDG_{kind}_HOME": f"{state}/{kind}" for kind in ("DATA", "CACHE", "STATE", "CONFIG")})
os.environ.update(OPENCODE_DISABLE_AUTOUPDATE="1", OPENCODE_DISABLE_PROJECT_CONFIG="1")

# Without a title, opencode pays for one in a call that it does not report.
command = ["opencode", "run", "--pure", "--auto", "--format", "json", "--title", "takeover"]
command += ["--model", os.environ["TAKEOVER_MODEL"]]
if "TAKEOVER_CONVERSATION" in os.environ:
    command += ["--session", os.environ["TAKEOVER_CONVERSATION"]]

tell(usd=0)
agent = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
reply, has_begun = "", False
for line in agent.stdout:
    event, has_begun = json.loads(line), True
    part = event.get("part", {})
    tell(conversation=event["sessionID"])
    if event["type"] == "text":
        reply = part["text"]
    elif event["type"] == "tool_use":
        tell(doing=part["state"].get("title", part["tool"]))
    elif event["type"] == "error":
        tell(failure=failure(event["error"]))
    elif event["type"] == "step_finish":
        used, cache = part["tokens"], part["tokens"]["cache"]
        tokens = dict(input=used["input"], output=used["output"] + used["reasoning"])
        tokens.update(cache_read=cache["read"], cache_write=cache["write"])
        # opencode says 0 for a model that it does not know. takeover then prices the tokens.
        tell(tokens=tokens, usd=part["cost"] or None)

if agent.wait() and not has_begun and "TAKEOVER_CONVERSATION" in os.environ:
    tell(failure={"kind": "conversation_lost"})
print(reply.strip().removeprefix("```json").removesuffix("```"))
sys.exit(agent.returncode)
