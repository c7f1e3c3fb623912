"""The start of a script with agents, whose model calls the tool that the prompt names."""

import os

import pytest

posix = pytest.mark.skipif(os.name != "posix", reason="about signals and forks")

DESK = '''
import asyncio, os, sys, threading, time
from pathlib import Path
from peteos import AgenticObject, agentic_object, tool
from peteos.backends import use_model
from peteos.testing import FunctionModel, calls, says

class Clerk(AgenticObject):
    """Keep the books."""

@agentic_object(auto_approve_tools=["nap", "block", "die"])
class Desk(AgenticObject):
    """Run the desk."""
    def __init__(self):
        self.clerk, self.paid = Clerk(), []
    @tool
    def pay(self, amount: int):
        self.paid.append(amount)
        return f"paid {amount}"
    @tool
    async def nap(self):
        await asyncio.sleep(600)
    @tool
    def block(self):
        wait_for("go")
    @tool
    def die(self):
        os.kill(os.getpid(), 9)

def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.01)

def play(request):
    last = request.messages[-1]
    if last.role == "tool":
        return says(last.text)
    if last.text == "prompt":
        return says(request.system_prompt)
    return calls(last.text, **({"amount": 5} if last.text == "pay" else {}))

def ask(owner, prompt):
    with use_model(FunctionModel(play)):
        return asyncio.run(owner.invoke_agent(prompt))
'''
