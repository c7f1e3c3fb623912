"""The source of a target whose classes have something of everything that the class inspector shows."""

SHOP = '''
    import socket
    from peteos import AgenticObject, agentic_object, tool

    made, hook_calls = [], []

    def today():
        hook_calls.append(1)
        return "Today is Monday."

    @agentic_object(invoke_sub_agents=True, max_steps=9, model="small")
    class Staff(AgenticObject):
        """You work in a <b>shop</b>."""

        def __init__(self):
            made.append(self)

        @tool
        def look_up(self, order: int) -> str:
            """Find an order."""
            return f"Order {order}"

    @agentic_object(
        invoke_sub_agents=False,
        max_steps=20,
        tool_filter=["look_.*", "refund"],
        auto_approve_tools=["look_up"],
    )
    class Desk(Staff):
        """You answer customers."""

        @tool
        def refund(self, amount: float, reason: str = ""):
            """Pay money back.

            Args:
                amount: In dollars.
            """
            return f"Paid {amount}"

        @tool
        def wipe(self):
            """Delete every order."""

    @agentic_object(
        role="Staff",
        required_tools=["refnud", "wipe"],
        tool_filter=["refund", "listen", "bare", "get_"],
        auto_approve_tools=["look_.*", "helper"],
    )
    class Muddle(Desk):
        @tool
        def listen(self, on: socket.socket):
            """Wait for a customer."""

        @tool
        def bare(self): ...

        def helper(self): ...
'''


def crowd(classes, tools):
    """The source of a module with this many classes, of this many tools each."""
    methods = "".join(
        f"    @tool\n    def tool_{n}(self, text: str, count: int = {n}):\n        'Does job {n}.'\n"
        for n in range(tools)
    )
    body = "".join(f"class Agent{n}(AgenticObject):\n    'You are {n}.'\n{methods}" for n in range(classes))
    return f"from peteos import AgenticObject, tool\n{body}"
