"""The selected run as a conversation, and the composer that starts the next."""

from workbench.panels.conversation.panel import ConversationPanel

__all__ = ["ConversationPanel"]
