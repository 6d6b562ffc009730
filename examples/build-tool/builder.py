"""A small build tool, to stand for yours. It compiles the Python files here, as a command or as an MCP server."""
import json
import pathlib
import sys


def build():
    for path in sorted(pathlib.Path().glob("*.py")):
        try:
            compile(path.read_bytes(), str(path), "exec")
        except SyntaxError as error:
            return f"{path}:{error.lineno}: {error.msg}"


def result(method):
    if method == "initialize":
        about = {"name": "builder", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": [{"name": "build", "description": "Builds the project.", "inputSchema": {"type": "object"}}]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": build() or "The build succeeded."}]}
    return {}


if sys.argv[1] == "build":
    sys.exit(build())
for request in map(json.loads, sys.stdin):
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result(request["method"])}), flush=True)
