"""The official MCP client follows the server's own tutorial in an empty folder; then the command line judges the result.

Run by .ci/mcp, with `axiom` on the path.
"""

import asyncio
import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Literal

from mcp import Client, StdioServerParameters
from mcp.types import TextContent, TextResourceContents


async def call(client: Client, tool: str, arguments: dict[str, Any], *, is_refused: bool = False) -> Any:
    result = await client.call_tool(tool, arguments)
    [content] = result.content
    assert isinstance(content, TextContent)
    assert result.is_error == is_refused, content.text
    return json.loads(content.text)


async def build_the_feed(client: Client) -> None:
    tools = (await client.list_tools()).tools
    assert 0 < len(tools) <= 12
    await call(client, "query", {"method": "getOverview"}, is_refused=True)

    [tutorial] = (await client.read_resource("axiom://reference/tutorial")).contents
    assert isinstance(tutorial, TextResourceContents)
    answers = {}
    for tool, text in re.findall(r"```json (\w+)\n(.*?)```", tutorial.text, re.DOTALL):
        if tool != "answer":
            arguments = json.loads(text)
            answers[arguments.get("method", tool)] = await call(client, tool, arguments)

    assert [outcome["status"] for outcome in answers["deliver"]["outcomes"]] == ["applied", "duplicate"]
    listing = {"authorityId": answers["start"]["authorityId"], "storageId": "storage_files"}
    [blob] = await call(client, "authority", {"method": "listBlobs", "params": json.dumps(listing)})
    assert blob["lifecycle"] == "stored", blob


def axiom(folder: Path, command: str) -> int:
    return subprocess.run(["axiom", command], cwd=folder, stdout=subprocess.DEVNULL, check=False).returncode


async def attempt(folder: Path, mode: Literal["auto", "legacy"]) -> None:
    server = StdioServerParameters(command="axiom", args=["mcp"], cwd=folder)
    async with Client(server, mode=mode) as client:
        await build_the_feed(client)
        assert axiom(folder, "check") == 0
        assert axiom(folder, "test") == 0

        # The recorded scenario notices when repeats are let through.
        drop_deduplication = {"op": "patchNode", "id": "subscription_readings", "pointer": "/delivery"}
        await call(client, "change", {"operations": [drop_deduplication]})
        assert axiom(folder, "test") == 1
        print(f"The MCP client built and tested a device feed, on protocol {client.protocol_version}.")


def main() -> None:
    for mode in ("auto", "legacy"):
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(attempt(Path(folder), mode))


if __name__ == "__main__":
    main()
