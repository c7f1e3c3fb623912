"""The Inspector's tabs, in order. A subject opens on the first that it has."""

from functools import partial

from workbench.panels.inspector import (
    arguments,
    attribute_history,
    attributes,
    changes,
    classes,
    code,
    details,
    diff,
    media,
    message,
    request,
    result,
    role,
    summary,
)
from workbench.panels.inspector.page import Page, TextPage

PAGES = [
    Page("Details", {"run"}, details.DetailsPage),
    Page("Summary", {"run"}, summary.SummaryPage),
    Page("Code", {"tool"}, code.CodePage, when=lambda subject: subject.code),
    Page("Source", {"function"}, partial(TextPage, code.read_function)),
    Page("Media", {"message", "queue"}, media.MediaPage, when=media.messages_of),
    Page("Arguments", {"tool"}, partial(TextPage, arguments.read)),
    Page("Reply", {"model"}, partial(TextPage, message.read_reply)),
    Page("Message", {"message", "queue"}, partial(TextPage, message.read)),
    Page("Result", {"tool", "run"}, partial(TextPage, result.read)),
    Page("Changes", {"tool"}, changes.ChangesPage),
    Page("Media", {"tool"}, media.MediaPage, when=media.messages_of),
    Page("Request", {"model"}, request.RequestPage, live=False),
    Page("Diff", {"model"}, diff.DiffPage, live=False),
    Page("Prompt", {"run"}, partial(TextPage, message.read_prompt), live=False),
    Page("Role", {"run"}, partial(TextPage, role.read), live=False),
    Page("Details", details.FACTS.keys() - {"run", "class"}, details.DetailsPage),
    Page("Attributes", {"object"}, attributes.AttributesPage),
    Page("History", {"object"}, attribute_history.HistoryPage),
    Page("Class", classes.KINDS, classes.ClassPage),
    Page("Prompt", classes.KINDS, classes.PromptPage),
    Page("Tools", classes.KINDS, classes.ToolsPage),
]
