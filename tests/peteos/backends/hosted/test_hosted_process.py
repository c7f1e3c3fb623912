"""A whole program that uses litellm for the first time, from several threads and loops."""

import json
import os
import subprocess
import sys
from pathlib import Path

import peteos
from tests.support.anthropic_wire import AnthropicServer
from tests.support.gemini_wire import GeminiServer
from tests.support.wire import WireServer, answer

PROGRAM = """
import asyncio, gc, json, os, sys
from threading import get_ident
from concurrent.futures import ThreadPoolExecutor
import peteos
from tests.support.connections import only_own_servers

importers = set()
sys.addaudithook(lambda name, a: name == "import" and a[0] == "litellm" and importers.add(get_ident()))
backends, ports = json.loads(sys.argv[1])
peteos.configure(backends=backends)
environment = dict(os.environ)


class Greeter(peteos.AgenticObject):
    "You greet."


async def greet(agent):
    assert await agent.invoke_agent("Hi") == "Hello"
    assert get_ident() not in importers


with only_own_servers() as allowed, ThreadPoolExecutor(4) as pool:
    allowed.update(ports)
    agents = [Greeter() for _ in backends]
    for agent, backend in zip(agents, backends):
        agent.role.model = backend["models"][0]
    list(pool.map(lambda agent: asyncio.run(greet(agent)), agents * 3))
    asyncio.run(greet(agents[0]))
    gc.collect()
assert importers and gc.isenabled() and gc.get_freeze_count() < 1000  # Python 3.12 has some.
assert {name for name in os.environ if name not in environment} <= {"TIKTOKEN_CACHE_DIR"}
print("Done")
"""


def test_it_contacts_only_the_provider_and_leaves_nothing_behind(start, home):
    servers = [start(kind, lambda _: answer("Hello")) for kind in (AnthropicServer, GeminiServer, WireServer)]
    backends = [
        servers[0].backend(name="a", streaming=False, params={"reasoning_effort": "low"}),
        servers[1].backend(name="b"),
        servers[2].backend(name="c", api_type="azure", models=["deployment"]),
    ]
    Path(".env").write_text("FROM_DOTENV=1\n", encoding="utf-8")
    plan = json.dumps([backends, [server.port for server in servers]])
    environment = {**os.environ, "PYTHONPATH": str(Path(peteos.__file__).parents[1])}
    command = [sys.executable, "-W", "default", "-c", PROGRAM, plan]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("Done\n", "")
    assert not list(home.iterdir())
