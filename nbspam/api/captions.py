"""What is shown beside a verdict, so that a person knows the message."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # commands that load no model use this module too
    from nbspam.api.classifier import Classifier
    from nbspam.mail.message import ParsedMessage
    from nbspam.tokenizers import Content
    from nbspam.verdict.scoring import Result

_READ_CHARACTERS = 2000
_SHOWN_CHARACTERS = 200


class Caption(NamedTuple):
    """`opening` is the start of the text, for a message that has neither sender nor subject."""

    sender: str = ""
    subject: str = ""
    opening: str = ""

    def fields(self) -> dict[str, str]:
        """As JSON and tables name them."""
        return {"from": self.sender, "subject": self.subject}


def caption_of(message: "ParsedMessage") -> Caption:
    """Decoded, and each on one line."""
    sender, subject = _one_line(message.header(b"from")), _one_line(message.header(b"subject"))
    if sender or subject:
        return Caption(sender, subject)
    return Caption(opening=_one_line(next((part.text for part in message.parts if part.text), "")))


def _one_line(text: str) -> str:
    line = " ".join(text[:_READ_CHARACTERS].split())[:_SHOWN_CHARACTERS]
    # Bytes of no known charset are kept as surrogates, which strict JSON readers refuse.
    return line if line.isascii() else line.encode(errors="replace").decode()


def classify_with_captions(
    classifier: "Classifier", messages: "list[Content]"
) -> "list[tuple[Result, Caption]]":
    """Parse each message once for both."""
    parsed = list(map(classifier.model.tokenizer.parse, messages))
    return list(zip(classifier.classify_group(parsed), map(caption_of, parsed), strict=True))
