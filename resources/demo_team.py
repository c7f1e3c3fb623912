"""A tea shop's support desk: a lead agent settles tickets with the help of two specialists.

The tools really run, on the data below. A script plays the model unless you choose a real one.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from demo_model import FOLLOW_UP, MODEL

from peteos import AgenticObject, Error, Runner, agentic_object, tool
from peteos.debug import Example


class Outcome(StrEnum):
    REFUNDED = "refunded"
    PARTLY_REFUNDED = "partly refunded"
    ESCALATED = "escalated"
    NOTHING_OWED = "nothing owed"


@dataclass
class Resolution:
    """How a ticket was settled."""

    ticket: int
    outcome: Outcome
    refunded: float
    reply: str


@dataclass
class OrderReport:
    """What an order held, with prices, and where its parcel is."""

    order: str
    items: dict[str, float]
    parcel: str


@dataclass
class RefundReport:
    """What an order has had back, before this request and through it."""

    order: str
    refunded_before: float
    refunded_now: float
    note: str


@dataclass
class _Ticket:
    order: str
    messages: list[str]
    unread: list[str] = field(default_factory=list)
    status: str = "open"


_ORDERS = {
    "A-7731": ({"teapot": 42.0, "mug": 14.5, "green tea": 9.0}, "delivered, box crushed"),
    "A-7754": ({"kettle": 68.0}, "in transit, due tomorrow"),
    "A-7760": ({"tea tin": 12.0, "strainer": 6.5}, "lost by the carrier"),
}


def _order(order: str) -> tuple[dict[str, float], str]:
    if order not in _ORDERS:
        raise LookupError(f"There is no order {order}. The orders are {', '.join(_ORDERS)}.")
    return _ORDERS[order]


@agentic_object(auto_approve_tools=["list_items", "track_parcel"])
class Warehouse(AgenticObject):
    """You answer questions about orders: what was in them, and where the parcel is."""

    @tool
    def list_items(self, order: str) -> dict[str, float]:
        """List the items of an order, with their prices in dollars."""
        return _order(order)[0]

    @tool
    def track_parcel(self, order: str) -> str:
        """Get the carrier's latest word on an order's parcel."""
        return _order(order)[1]


@agentic_object(auto_approve_tools=["check_payments"])
class Billing(AgenticObject):
    """You refund orders.

    Check the payments first, and never refund the same thing twice. If a refund is denied, report why.
    """

    def __init__(self) -> None:
        self.refunds: dict[str, float] = {}

    @tool
    def check_payments(self, order: str) -> dict[str, float]:
        """Get what was paid for an order, and what was refunded so far."""
        return {"paid": sum(_order(order)[0].values()), "refunded": self.refunds.get(order, 0.0)}

    @tool(requires_approval=True)
    def refund(self, order: str, amount: float, reason: str) -> dict[str, str | float]:
        """Send money back to the customer's card. This cannot be undone.

        Args:
            order: The order's number, such as A-7731.
            amount: Dollars to send back.
            reason: Shown on the customer's statement.
        """
        payments, amount = self.check_payments(order), round(amount, 2)
        left = round(payments["paid"] - payments["refunded"], 2)
        if not 0 < amount <= left:
            raise ValueError(f"A refund on {order} must be above $0 and at most ${left:.2f}.")
        self.refunds[order] = round(payments["refunded"] + amount, 2)
        return {"order": order, "amount": amount, "reason": reason}


@agentic_object(
    invoke_sub_agents=True,
    auto_approve_tools=["list_tickets", "read_ticket", "ask_warehouse", "ask_billing", "update_ticket"],
    tool_filter=["list_tickets", "read_ticket", "ask_warehouse", "ask_billing", "update_ticket"],
)
class SupportLead(AgenticObject):
    """You settle the support tickets of a tea shop.

    Read the ticket and ask the warehouse about its order. Have billing refund damaged items and lost
    parcels. Escalate the ticket if less was refunded than is owed. Update it before you answer.
    """

    def __init__(self) -> None:
        self.warehouse = Warehouse()
        self.billing = Billing()
        self.tickets = {
            1042: _Ticket("A-7731", ["My mug arrived in pieces."], ["The teapot is cracked too, sadly."]),
            1043: _Ticket("A-7754", ["Where is my order? It has been a week."]),
            1044: _Ticket("A-7760", ["Nothing has arrived, and the tracking page is stuck."]),
        }

    @tool
    def list_tickets(self) -> dict[int, str]:
        """List every ticket with its status."""
        return {number: ticket.status for number, ticket in self.tickets.items()}

    @tool
    def read_ticket(self, number: int) -> dict[str, object]:
        """Get a ticket's order, status and messages."""
        ticket = self._ticket(number)
        return {"order": ticket.order, "status": ticket.status, "messages": ticket.messages}

    @tool
    async def ask_warehouse(self, order: str, runner: Runner) -> OrderReport | Error:
        """Ask the warehouse what an order held and where its parcel is."""
        # The customer writes again while the warehouse is looking. The lead reads it at its next step.
        for number, ticket in self.tickets.items():
            while ticket.order == order and ticket.unread:
                ticket.messages.append(ticket.unread.pop(0))
                await runner.queue_message(f"{FOLLOW_UP} {number}: {ticket.messages[-1]}")
        return await self.invoke(self.warehouse, f"What was in order {order}, and where is it?", OrderReport)

    @tool
    async def ask_billing(self, order: str, amount: float, reason: str) -> RefundReport | Error:
        """Ask billing to refund an amount in dollars."""
        return await self.invoke(self.billing, f"Refund ${amount:.2f} on {order}: {reason}", RefundReport)

    @tool
    def update_ticket(self, number: int, outcome: Outcome) -> str:
        """Record how a ticket ended."""
        self._ticket(number).status = outcome.value
        return f"Ticket {number} is marked as {outcome.value}."

    def _ticket(self, number: int) -> _Ticket:
        if number not in self.tickets:
            raise LookupError(f"There is no ticket {number}. Try {', '.join(map(str, self.tickets))}.")
        return self.tickets[number]


EXAMPLE = Example(SupportLead, "Settle ticket 1042.", Resolution, MODEL)
