"""What is said in a thread."""

from peteos.conversation.message import ContentPart, Message, ToolCall
from peteos.conversation.thread import Thread

__all__ = ["ContentPart", "Message", "Thread", "ToolCall"]
