"""Takes secrets out of events, before anything is made of them."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from msgspec.structs import replace

from peteos import events as ev
from peteos.conversation import Message
from peteos.tools.arguments import is_written_call
from peteos.trace.secret_arguments import mask_arguments, may_name_secret
from peteos.trace.secret_values import hide, hide_in_json, is_distinct, present, spellings

_REMEMBERED = 64
_WITH_MESSAGE = (ev.MessageAdded, ev.MessageQueued)
_ARGUMENTS = ("arguments", "edited_arguments")
# Ids, and what comes from code. Any other text, also in a kind of event added later, may echo a secret.
_FIXED = frozenset(
    (
        *("run", "object", "span", "cause", "parent", "parent_run", "call_id", "message_id", "thread"),
        *("pause", "place", "replaces"),
        *("previous", "system", "last_message", "settings", "dialect", "model", "backend", "output_schema"),
        *("status", "origin", "name", "class_name", "module", "role", "path", "holder", "provider"),
        *("class_recipe", "output_recipe"),
    )
)
# Where the library quotes arguments in a result. For a call from before the recording, no event has them.
_QUOTED_ARGUMENTS = re.compile(
    r"\[The user changed the arguments to ([^\n]*?)(?:\]\n|\n\[cut: )"
    r"|Error: The arguments (?:are not valid JSON \([^\n]*?\):|must be a JSON object, not) (.*)",
    re.DOTALL,
)
_OBJECT_START = re.compile(r'\{\s*+\\*+"')


class _AnyName:
    def __contains__(self, name: object) -> bool:
        return True


@cache
def _free_fields(kind: type[ev.Event]) -> tuple[str, ...]:
    return tuple(name for name in kind.__struct_fields__ if name not in _FIXED and name[-3:] != "_ns")


def _add(known: dict[str, None], values: Iterable[str]) -> None:
    for value in values:
        known.pop(value, None)
        known[value] = None


def _keep_latest(known: dict[str, None]) -> None:
    for value in list(known)[:-_REMEMBERED]:
        del known[value]


class Masker:
    """Sees a recording's events in order.

    A value is hidden from the reply that passes it on: in that run, its sub-agents and its callers, and,
    if it is distinct, in all other runs. Only the latest are kept, so that each event costs about the same.
    """

    def __init__(self) -> None:
        self._everywhere: dict[str, None] = {}
        self._by_run: dict[str, dict[str, None]] = {}
        self._parents: dict[str, str] = {}
        self._echoed: dict[tuple[str, str], set[str]] = {}
        """What each result held, by object and call: a shortened copy of it may come much later."""

    def mask(self, event: ev.Event) -> ev.Event:
        if isinstance(event, _WITH_MESSAGE):
            message = self._message(event.message, event)
            return event if message is event.message else replace(event, message=message)
        masked: ev.Event = self._arguments(event)
        if values := self._values(event.run):
            hidden = {
                name: (hide_in_json if name in _ARGUMENTS else hide)(text, values)
                for name in _free_fields(type(event))
                if isinstance(text := getattr(masked, name), str) and text
            }
            masked = replace(masked, **hidden)
            if type(masked) is ev.StateCompared:
                changes, left_out = _hide_each(masked.changes, values), _hide_each(masked.left_out, values)
                masked = replace(masked, changes=changes, left_out=left_out)
        if type(event) is ev.RunFinished:
            self._finish(event.run)
        return masked

    def _arguments(self, event: ev.Event) -> ev.Event:
        if type(event) is ev.ToolCalled or type(event) is ev.ArgumentsEdited or type(event) is ev.ObjectSeen:
            arguments = self._learn(event.arguments, event.run)
            return event if arguments is event.arguments else replace(event, arguments=arguments)
        if type(event) is ev.ToolReturned and (event.edited_arguments or event.status == "error"):
            edited = self._learn(event.edited_arguments, event.run)
            return replace(event, edited_arguments=edited, result=self._result(event.result, event.run))
        if type(event) is ev.ModelReplied and event.detail:
            return replace(event, detail=self._failure(event.detail, event.run))
        if type(event) is ev.Retried:
            return replace(event, reason=self._failure(event.reason, event.run))
        if type(event) is ev.RunStarted and event.parent_run:
            self._parents[event.run] = event.parent_run
            if inherited := self._by_run.get(event.parent_run):
                self._by_run[event.run] = inherited | self._by_run.get(event.run, {})
        return event

    def _finish(self, run: str) -> None:
        own, parent = self._by_run.pop(run, None), self._parents.pop(run, "")
        if own and parent:
            known = self._by_run.setdefault(parent, {})
            known.update(dict.fromkeys(list(own)[-_REMEMBERED:]))

    def _values(self, run: str) -> Sequence[str]:
        own = self._by_run.get(run)
        return list(self._everywhere | own if own else self._everywhere)

    def _learn(self, arguments: str, run: str) -> str:
        found: list[str] = []
        masked = mask_arguments(arguments, found)
        if found:
            forms = [form for value in found for form in spellings(value)]
            _add(self._by_run.setdefault(run, {}), forms)
            _add(self._everywhere, filter(is_distinct, forms))
            _keep_latest(self._everywhere)
        return masked

    def _result(self, text: str, run: str) -> str:
        if quoted := _QUOTED_ARGUMENTS.match(text):
            start, end = quoted.span(quoted.lastindex or 0)
            return text[:start] + self._learn(text[start:end], run) + text[end:]
        return text

    def _failure(self, text: str, run: str) -> str:
        """A reply that was cut, or that an error quotes, may hold a call that no other event will."""
        if opening := _OBJECT_START.search(text):
            text = text[: opening.start()] + self._learn(text[opening.start() :], run)
        return self._reply(text, run)

    def _reply(self, text: str, run: str) -> str:
        if may_name_secret(text) and is_written_call(text, _AnyName()):
            return self._learn(text, run)
        return text

    def _message(self, message: Message, event: ev.Event) -> Message:
        run, calls, parts = event.run, message.tool_calls, message.content_parts
        if message.role == "assistant" and run in self._by_run:
            _keep_latest(self._by_run[run])
        arguments = [self._learn(call.arguments, run) for call in calls]
        if message.role == "tool":
            texts = [self._result(part.text, run) for part in parts]
            values = self._result_values(message, event)
        else:
            written = message.role == "assistant"
            texts = [self._reply(part.text, run) if written else part.text for part in parts]
            values = self._values(run)
        if not values and arguments == [c.arguments for c in calls] and texts == [p.text for p in parts]:
            return message
        return replace(
            message,
            content_parts=tuple(
                [replace(part, text=hide(text, values)) for part, text in zip(parts, texts, strict=True)]
            ),
            tool_calls=tuple(
                [
                    replace(call, arguments=hide_in_json(text, values), extra=_hide_extra(call.extra, values))
                    for call, text in zip(calls, arguments, strict=True)
                ]
            ),
            extra=_hide_extra(message.extra, values),
        )

    def _result_values(self, result: Message, event: ev.Event) -> Sequence[str]:
        values, call = self._values(event.run), (event.object, result.tool_call_id)
        if isinstance(event, ev.MessageAdded) and event.origin == "shortened":
            return list(self._echoed.get(call, set()).union(values))
        if values and (echoed := present(result.text, values)):
            self._echoed.setdefault(call, set()).update(echoed)
        return values


def _hide_extra(extra: str, values: Sequence[str]) -> str:
    return extra and hide_in_json(extra, values)


def _hide_each(rows: tuple[Any, ...], values: Sequence[str]) -> tuple[Any, ...]:
    return tuple(
        replace(row, **{name: hide(getattr(row, name), values) for name in row.TEXTS}) for row in rows
    )
