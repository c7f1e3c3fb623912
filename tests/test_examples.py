"""Runs the programs in docs/examples as they are, against a server that plays their model."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.wire import WireServer, answer, call

EXAMPLES = Path(__file__).parent.parent / "docs" / "examples"
CLEAN = """\
products = {}
for row in self.rows():
    price = row["price"].replace(",", ".")
    if price != "n/a":
        name = row["product"].strip().lower()
        products[name] = Product(name, round(float(price) * 100))
self.save(list(products.values()))
produce_output(Report(len(products), len(self.rows()) - len(products)))
"""


def play(request, cents=3900):
    """Reply as each class's model would. Answers are made from what its tools returned."""
    system, prompt = (message["content"] for message in request["messages"][:2])
    results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
    last = "".join(results[-1:])
    if system.startswith("You settle"):
        paid = "Refunded" in "".join(results)
        steps = [
            call("read_ticket", ticket=1),
            call("refund", ticket=1, cents=cents),
            call("set_status", ticket=1, status="closed" if paid else "waiting"),
            answer({"ticket": 1, "refunded_cents": cents * paid, "reply": "Sorry about the lid."}),
        ]
    elif system.startswith("You clean"):
        steps = [call("peek"), call("python_exec", code=CLEAN.replace('.replace(",", ".")', ""))]
        steps += [call("python_exec", code=CLEAN), "The list is clean."]
    elif system.startswith("You write"):
        sources = [note for note in ("cost-1", "risk-1") if note in last]
        steps = [call("ask_everyone", question=prompt), answer({"advice": "Survey it.", "sources": sources})]
    elif system.startswith("You study"):
        steps = [call("invoke_sub_agent", target="librarian", prompt=prompt.split()[-1].strip(".")), last]
    else:
        steps = [call("search", query=prompt), last]
    return steps[len(results)]


def run(name, model=play):
    with WireServer(model) as server:
        Path("peteos.json").write_text(json.dumps({"backends": [server.backend()]}))
        done = subprocess.run([sys.executable, EXAMPLES / name], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout, server.requests


def test_the_desk_refunds_a_small_sum():
    assert "refunded_cents=3900" in run("support_desk.py")[0]


def test_the_desk_is_denied_a_large_one():
    printed, requests = run("support_desk.py", lambda request: play(request, cents=4500))
    assert "refunded_cents=0" in printed
    assert "A manager must decide" in requests[2]["messages"][-1]["content"]


def test_the_cleaner_mends_its_code_and_keeps_later_rows_out_of_the_conversation():
    printed, requests = run("data_cleaner.py")
    assert printed.splitlines() == [
        "Report(kept=2, dropped=2)",
        "[Product(name='green tea', cents=450), Product(name='jam', cents=700)]",
    ]
    assert "ValueError" in requests[-1]["messages"][-1]["content"]
    assert "Honey" not in json.dumps(requests)


def test_notes_reach_the_editor_through_two_levels():
    printed, _ = run("research_team.py")
    assert printed == "Brief(advice='Survey it.', sources=['cost-1', 'risk-1'])\n"
