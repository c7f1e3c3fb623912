"""A support desk that keeps its tickets in SQLite. A refund needs approval."""

import asyncio
import sqlite3
from dataclasses import dataclass
from typing import Literal

from peteos import AgenticObject, agentic_object, approve_with, tool
from peteos.engine import ApprovalRequest, Decision

SAMPLE = """
CREATE TABLE IF NOT EXISTS tickets (
    id INTEGER PRIMARY KEY, text TEXT, paid_cents INTEGER, refunded_cents INTEGER, status TEXT
);
INSERT OR IGNORE INTO tickets VALUES
    (1, 'The kettle arrived with a cracked lid.', 3900, 0, 'open'),
    (2, 'How do I descale it?', 3900, 0, 'open');
"""


@dataclass
class Resolution:
    ticket: int
    refunded_cents: int
    reply: str


@agentic_object(max_steps=8)
class SupportDesk(AgenticObject):
    """You settle a shop's support tickets. Refund damaged goods, then close the ticket."""

    def __init__(self, database: str, limit_cents: int = 5000) -> None:
        """Open the tickets.

        Args:
            database: A SQLite file, or :memory:.
            limit_cents: The most that one ticket may be refunded.
        """
        self.limit_cents = limit_cents
        self.db = sqlite3.connect(database)
        self.db.row_factory = sqlite3.Row
        self.db.executescript(SAMPLE)

    @tool
    def read_ticket(self, ticket: int) -> dict[str, str | int]:
        """Read a ticket, with what was paid and refunded."""
        row = self.db.execute("SELECT * FROM tickets WHERE id = ?", [ticket]).fetchone()
        if row is None:
            raise LookupError(f"There is no ticket {ticket}.")
        return dict(row)

    @tool(requires_approval=True)
    def refund(self, ticket: int, cents: int) -> str:
        """Pay money back for a ticket."""
        row = self.read_ticket(ticket)
        most = min(int(row["paid_cents"]), self.limit_cents) - int(row["refunded_cents"])
        if not 0 < cents <= most:
            raise ValueError(f"At most {most} cents can be refunded.")
        with self.db:
            self.db.execute(
                "UPDATE tickets SET refunded_cents = refunded_cents + ? WHERE id = ?", [cents, ticket]
            )
        return f"Refunded {cents} cents."

    @tool
    def set_status(self, ticket: int, status: Literal["open", "waiting", "closed"]) -> None:
        """Change a ticket's status."""
        self.read_ticket(ticket)
        with self.db:
            self.db.execute("UPDATE tickets SET status = ? WHERE id = ?", [status, ticket])


async def small_refunds_only(request: ApprovalRequest) -> Decision:
    if request.tool_name == "refund" and request.arguments["cents"] > 4000:
        return request.deny("A manager must decide on more than 4000 cents.")
    return request.allow()


if __name__ == "__main__":
    with approve_with(small_refunds_only):
        print(asyncio.run(SupportDesk(":memory:").invoke_agent("Settle ticket 1.", Resolution)))
