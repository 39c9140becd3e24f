"""Tells when two spellings name one class, speaker or group."""

import re
import unicodedata


def as_name(text: str) -> str:
    """Of a class or speaker: the same for any case, spacing or Unicode form, and for 7 and 7.0."""
    spaced = " ".join(text.split())
    visible = "".join(c for c in spaced if unicodedata.category(c) not in ("Cc", "Cf", "Cs"))
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", visible).casefold())
    return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(folded.split()))
