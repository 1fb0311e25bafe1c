"""Does this endpoint give the same reply to the same request? Yes, no or unknown.

Keep this in a file of its own: it hashes its own source, so that a stored verdict says
which probe gave it, and edits to other code must not look like a changed probe.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypedDict

# With one likely answer, a server that samples would agree with itself too.
PROMPT = "Invent a name for a new colour and describe it."
# Numbered, so that a response cache cannot answer it in the model's place.
SPACER = "What is {} plus 7? Reply with the number only."
SHORTEST = 40  # characters; a shorter reply made too few choices to count


class Probe(TypedDict):
    deterministic: Literal["yes", "no", "unknown"]
    reason: str
    replies_sha256: list[str]
    probe_sha256: str


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def probe(ask: Callable[[str], str | None], *, draws: int = 5) -> Probe:
    """Compare up to `draws` replies, byte for byte.

    `ask` sends one prompt, with the model and settings that your tests use, and
    returns the reply's text. Give it a timeout. If it raises, the verdict is unknown.
    """
    if draws < 2:
        raise ValueError(f"draws must be at least 2, not {draws}")
    replies: list[str] = []

    def verdict(answer: Literal["yes", "no", "unknown"], reason: str) -> Probe:
        return Probe(
            deterministic=answer,
            reason=reason,
            replies_sha256=[sha256(reply) for reply in replies],
            probe_sha256=sha256(Path(__file__).read_text(encoding="utf-8")),
        )

    for draw in range(1, draws + 1):
        try:
            # Before the first draw too, so that every draw follows other traffic.
            spacer = ask(SPACER.format(draw))
            reply = ask(PROMPT)
        except Exception as error:
            # The type alone: an error's text can quote a key, and this gets stored.
            return verdict("unknown", f"draw {draw} raised {type(error).__name__}")
        if not isinstance(reply, str) or not reply.strip():
            return verdict("unknown", f"draw {draw} returned no text")
        if reply == spacer:
            return verdict("unknown", "two different prompts got the same reply")
        replies.append(reply)
        if reply != replies[0]:
            return verdict("no", f"reply {draw} differs from reply 1")
    if len(replies[0]) < SHORTEST:
        return verdict("unknown", "the replies agree, but are too short to tell")
    return verdict("yes", f"{draws} replies agree")
