"""What is said in a thread."""

from peteos.conversation.message import ContentPart, Message, ToolCall

__all__ = ["ContentPart", "Message", "ToolCall"]
