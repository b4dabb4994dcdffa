"""Puts Python's client in the hands of test_mcp_clients.py, which has the protocol."""

import asyncio
import contextlib
import json
import os
import sys

import httpx
from mcp import ClientSession, McpError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client


@contextlib.asynccontextmanager
async def over_http():
    headers = {"Authorization": f"Bearer {os.environ['HUTCH_KEY']}"}
    url = f"{os.environ['HUTCH_URL']}/mcp?template={os.environ['TEMPLATE']}"
    async with httpx.AsyncClient(headers=headers, timeout=120) as client:
        async with streamable_http_client(url, http_client=client) as (reader, writer, _):
            yield reader, writer


def over_stdio():
    return stdio_client(StdioServerParameters(
        command="hutch", args=["mcp", "--template", os.environ["TEMPLATE"]], env=dict(os.environ)))


def say(**message):
    print(json.dumps(message), flush=True)


async def on_progress(progress, total, message):
    say(progress={"progress": progress, "message": message})


async def carry_out(session, order):
    try:
        if order["do"] == "list":
            result = await session.list_tools()
        else:
            result = await session.call_tool(
                **order["params"], progress_callback=on_progress if order["progress"] else None)
        say(result=result.model_dump(mode="json", by_alias=True, exclude_unset=True))
    except McpError as error:
        say(error=error.error.model_dump())
    except asyncio.CancelledError:
        say(cancelled=True)
    except Exception as error:
        say(error={"code": None, "message": repr(error)})


async def main():
    async with {"http": over_http, "stdio": over_stdio}[sys.argv[1]]() as streams:
        async with ClientSession(*streams) as session:
            await session.initialize()
            task = request_id = None
            while line := await asyncio.to_thread(sys.stdin.readline):
                order = json.loads(line)
                if order["do"] == "cancel":
                    # This client neither tells the server of a cancelled task nor gives out ids.
                    await session.send_notification(types.ClientNotification(
                        types.CancelledNotification(params={"requestId": request_id})))
                    task.cancel()
                else:
                    request_id = session._request_id
                    task = asyncio.create_task(carry_out(session, order))


asyncio.run(main())
