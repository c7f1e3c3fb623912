"""The script that plays the stockroom's model. It sees only the request, as a real model does.

It takes its numbers from the delivery that it is shown, and understands one word of the system prompt.
"""

import json
import re

from peteos.backends import Request
from peteos.testing import FunctionModel, Step, answers, calls, gives_up, says


def play(request: Request) -> Step:
    start = max(n for n, message in enumerate(request.messages) if message.role == "user")
    results = [message.text for message in request.messages[start:] if message.role == "tool"]
    named = re.search(r"\d+", request.messages[start].text)
    if not named:
        return gives_up('I am a script, and can only book deliveries. Try "Book delivery 17."')
    number = int(named[0])
    if not results:
        return calls("read_delivery", number=number)

    multiplies = "multiply" in request.system_prompt.lower()
    try:
        lines = [
            (line["item"], int(line["packs"]) * (int(line["per_pack"]) if multiplies else 1))
            for line in json.loads(results[0].splitlines()[-1])  # A note of edited arguments comes first.
        ]
    except (ValueError, LookupError, TypeError):
        return gives_up(f"I cannot read this as a delivery: {results[0]}")
    if left := lines[len(results) - 1 :]:
        item, count = left[0]
        return calls("add_stock", item=item, count=count)

    output = next(spec for spec in request.tools.specs if spec.name == "produce_output")
    if output.parameters["properties"]["answer"].get("type") == "string":
        return says(f"Delivery {number} is booked.")
    if len(results) > len(lines) + 1:
        return gives_up("This script can answer only with text or a Booking.")
    return answers({"delivery": number, "lines": len(lines)})


MODEL = FunctionModel(play, id="scripted clerk")
