"""Watches a reply in a provider's own format for what litellm smooths over: errors, gaps and how it ended."""

from peteos.backends.chunks import Chunk
from peteos.backends.faults import PassingFault, server_fault
from peteos.backends.stream import ReplyReader, check_size

# litellm reports each of these as "stop".
_BROKEN = frozenset(
    {
        "FINISH_REASON_UNSPECIFIED",
        "MALFORMED_FUNCTION_CALL",
        "MALFORMED_RESPONSE",
        "MISSING_THOUGHT_SIGNATURE",
        "TOO_MANY_TOOL_CALLS",
        "UNEXPECTED_TOOL_CALL",
    }
)


class NativeReply:
    """Reads Anthropic's and Gemini's formats, which the path tells. Of others it checks the size."""

    def __init__(self, path: str) -> None:
        known = path.lower().endswith(("/messages", "generatecontent", "streamrawpredict"))
        self._reader = ReplyReader(self) if known else None
        self._size = 0
        self._over = False
        self.is_whole = False

    def feed(self, data: bytes) -> bool:
        """Return True once the stream has said that it is over."""
        self._size += len(data)
        check_size(self._size)
        if self._reader:
            self._reader.feed(data)
        return self._over

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def add(self, chunk: Chunk, whole: bool = False) -> None:
        if chunk.error:
            raise server_fault(200, {"error": chunk.error})
        finish = chunk.stop_reason or (isinstance(chunk.delta, dict) and chunk.delta.get("stop_reason"))
        for candidate in chunk.candidates or ():
            finish = finish or candidate.get("finishReason")
        if str(finish) in _BROKEN:
            raise PassingFault(f"The server broke off the reply (finish reason {finish!r}).")
        self.is_whole = self.is_whole or bool(finish)
        self._over = self._over or chunk.type == "message_stop"

    def confirm(self, finish: str) -> str:
        """Return litellm's finish reason, unless the server gave none."""
        # A prompt that is blocked has no candidate to hold a reason.
        return finish if self.is_whole or not self._reader or finish == "content_filter" else ""
