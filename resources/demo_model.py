"""The script that plays the demo's model.

Like a real model it keeps nothing between requests and sees only their messages. So a denied call, an
edited one or a second run each lead somewhere else.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from peteos.backends import Request
from peteos.testing import FunctionModel, Step, answers, calls, gives_up, says

FOLLOW_UP = "New message on ticket"
_ORDER = re.compile(r"\b[A-Z]-\d+\b", re.IGNORECASE)
_DENIED = "Denied: the call did not run."
_EDIT_NOTE = "[The user changed the arguments"


class _Task:
    """The current prompt, and what has happened since."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.prompt = ""
        self.follow_ups: list[str] = []
        self.results: dict[str, str] = {}
        names: dict[str, str] = {}
        for message in request.messages:
            names.update({call.id: call.name for call in message.tool_calls})
            if message.role == "tool":
                edited = message.text.startswith(_EDIT_NOTE)
                text = message.text.partition("\n")[2] if edited else message.text
                self.results[names[message.tool_call_id]] = text
            elif message.role == "user" and self.prompt and message.text.startswith(FOLLOW_UP):
                self.follow_ups.append(message.text)
            elif message.role == "user":
                self.prompt, self.follow_ups, self.results = message.text, [], {}

    def data(self, tool: str) -> Any:
        return json.loads(self.results[tool])

    def failure(self, *tools: str) -> str:
        """Return why the first of these tools failed, or an empty string."""
        for text in (self.results.get(tool, "") for tool in tools):
            if text.startswith(_DENIED):
                return f"The call was denied. {text.removeprefix(_DENIED).strip()}".strip()
            if text.startswith("Error: "):
                return text.split(": ", 2)[-1]
            if text.startswith('{"error":'):
                return str(json.loads(text)["error"])
        return ""

    def finish(self, text: str, answer: dict[str, Any] | None = None) -> Step:
        """End with text or with the structured answer, whichever the run asked for."""
        schema = next(spec for spec in self._request.tools.specs if spec.name == "produce_output").parameters
        wanted = schema["properties"]["answer"]
        wanted = schema.get("$defs", {}).get(wanted.get("$ref", "").rpartition("/")[2], wanted)
        if wanted.get("type") == "string" and "enum" not in wanted:
            return says(text)
        if answer is None:
            return gives_up(text)
        if wanted.get("type") == "object" and set(wanted.get("required", ())) <= set(answer):
            return says(text) + answers(answer)
        return gives_up(f"{text} This script cannot put that in the chosen output schema.")


def _lead(task: _Task) -> Step:
    if failure := task.failure("list_tickets", "read_ticket", "ask_warehouse", "update_ticket"):
        return task.finish(failure)
    named = re.search(r"(?<![\w-])\d{4}\b", task.prompt)
    if not named:
        if "list_tickets" not in task.results:
            return says("I see no ticket number, so I will look at the queue.") + calls("list_tickets")
        queue = ", ".join(f"{number} ({status})" for number, status in task.data("list_tickets").items())
        return task.finish(
            f'I am a script, and can only settle tickets: try "Settle ticket 1044." The queue holds {queue}. '
            "For anything else, choose a real model in the toolbar."
        )
    number = int(named[0])
    if "read_ticket" not in task.results:
        return says(f"I will read ticket {number} first.") + calls("read_ticket", number=number)
    ticket = task.data("read_ticket")
    if "ask_warehouse" not in task.results:
        plan = f"It is about order {ticket['order']}. The warehouse can tell me what was sent."
        return says(plan) + calls("ask_warehouse", order=ticket["order"])
    report = task.data("ask_warehouse")
    complaints = " ".join([*ticket["messages"], *task.follow_ups])
    lost = "lost" in report["parcel"]
    items = [item for item in report["items"] if lost or item in complaints]
    owed = round(sum(report["items"][item] for item in items), 2)
    if owed and "ask_billing" not in task.results:
        reason = "lost parcel" if lost else f"damaged {' and '.join(items)}"
        news = "The customer has just reported more damage. " if task.follow_ups else ""
        plan = f"{news}We owe ${owed:.2f} for the {reason}, so I will ask billing."
        return says(plan) + calls("ask_billing", order=ticket["order"], amount=owed, reason=reason)
    outcome, refunded, reply = _settlement(task, owed, report["parcel"])
    if "update_ticket" not in task.results:
        plan = f"I will mark the ticket as {outcome}."
        return says(plan) + calls("update_ticket", number=number, outcome=outcome)
    answer = {"ticket": number, "outcome": outcome, "refunded": refunded, "reply": reply}
    return task.finish(f"Ticket {number}: {outcome}. {reply}", answer)


def _settlement(task: _Task, owed: float, parcel: str) -> tuple[str, float, str]:
    """Return the outcome, the total that went back to the customer, and the reply to them."""
    if not owed:
        return "nothing owed", 0, f"Your parcel is {parcel}."
    later = "A colleague will be in touch."
    if failure := task.failure("ask_billing"):
        return "escalated", 0, f"We could not refund you yet. {later} ({failure})"
    report = task.data("ask_billing")
    total = round(report["refunded_before"] + report["refunded_now"], 2)
    if not total:
        return "escalated", 0, f"We could not refund you yet. {later} ({report['note']})"
    if total < owed:
        return "partly refunded", total, f"We have refunded ${total:.2f} of ${owed:.2f}. {later}"
    when = "is on its way back to" if report["refunded_now"] else "was already sent back to"
    return "refunded", total, f"We are sorry. ${total:.2f} {when} your card."


def _warehouse(task: _Task) -> Step:
    named = _ORDER.search(task.prompt)
    if not named:
        return task.finish('I am a script, and can only look up orders: try "Where is order A-7754?"')
    order = named[0].upper()
    if not task.results:
        return (
            says(f"Looking up {order}.")
            + calls("list_items", order=order)
            + calls("track_parcel", order=order)
        )
    if failure := task.failure("list_items", "track_parcel"):
        return task.finish(failure)
    items, parcel = task.data("list_items"), task.results["track_parcel"]
    answer = {"order": order, "items": items, "parcel": parcel}
    return task.finish(f"{order} held: {', '.join(items)}. The parcel is {parcel}.", answer)


def _billing(task: _Task) -> Step:
    named, price = _ORDER.search(task.prompt), re.search(r"\$(\d+(?:\.\d+)?)", task.prompt)
    if not named or not price:
        return task.finish('I am a script, and can only refund: try "Refund $9 on A-7731: stale tea"')
    order = named[0].upper()
    if not task.results:
        return says("First I will check what was already refunded.") + calls("check_payments", order=order)
    if failure := task.failure("check_payments"):
        return task.finish(failure)
    before = task.data("check_payments")["refunded"]
    due, now = round(float(price[1]) - before, 2), 0.0
    if due <= 0:
        note = f"${before:.2f} was already refunded on {order}, so nothing more is due."
    elif "refund" not in task.results:
        reason = task.prompt.partition(": ")[2] or "goodwill"
        return says(f"${due:.2f} is due.") + calls("refund", order=order, amount=due, reason=reason)
    elif not (note := task.failure("refund")):
        sent = task.data("refund")
        now = sent["amount"] if sent["order"] == order else 0.0
        note = f"Refunded ${sent['amount']:.2f} on {sent['order']}."
    return task.finish(note, {"order": order, "refunded_before": before, "refunded_now": now, "note": note})


_PARTS: dict[str, Callable[[_Task], Step]] = {
    "ask_billing": _lead,
    "track_parcel": _warehouse,
    "check_payments": _billing,
}


def play(request: Request) -> Step:
    for tool, part in _PARTS.items():
        if tool in request.tool_names:
            return part(_Task(request))
    return gives_up(
        f"This script plays only the demo. Choose a real model in the toolbar for {request.role}."
    )


MODEL = FunctionModel(play, id="scripted demo", pause=0.03)
