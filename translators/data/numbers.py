"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Collection, Iterable

PLAIN = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(?:[, ']\d{2,3})*[, ']\d{3}(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:[. ']\d{3})+(?:,\d*)?"),
}
SIMPLE = re.compile(r"-?[0-9]{1,99}+(?:\.[0-9]{0,99}+)?+(?:[eE][-+]?[0-9]{1,9}+)?+")
BARE = {mark: "0123456789+-eE" + mark for mark in ".,"}
TYPOGRAPHY = str.maketrans("\u2212\u2019", "-'")
CURRENCY = re.compile(r"^([+-]?)[$€£¥] ?|[$€£¥]$")
# No number has these, and nearly every word and date has.
UNNUMBERED = re.compile(r"[/:]|\d-|\.\d\d?\.|(?![einfty])[a-z]", re.IGNORECASE | re.ASCII)
LONGEST = 400  # characters of a number: the largest float, written out, has 309


def read_number(text: str, mark: str = ".") -> float | None:
    """The number that `text` spells if `mark` is the decimal mark. `5%` is 0.05."""
    if len(text) > LONGEST:
        return None
    if not text.strip(BARE[mark]):  # nearly every number is one of these
        try:
            return float(text.replace(mark, "."))
        except ValueError:
            pass
    if UNNUMBERED.search(text):
        return None
    if any(unicodedata.category(sign) == "No" for sign in text):  # 10³ must not become 103
        return None
    text = CURRENCY.sub(r"\1", unicodedata.normalize("NFKC", text).translate(TYPOGRAPHY))
    digits = text.removesuffix("%").strip()
    if GROUPED[mark].fullmatch(digits):
        digits = re.sub(rf"[^\d{mark}+-]", "", digits)
    elif mark == "," and "." in digits:
        return None
    digits = digits.replace(mark, ".")
    return float(digits) / (100 if text.endswith("%") else 1) if PLAIN.fullmatch(digits) else None


def readings(text: str) -> dict[str, float]:
    """What `text` means under each decimal mark that makes a number of it."""
    if UNNUMBERED.search(text):
        return {}
    return {mark: value for mark in ".," if (value := read_number(text, mark)) is not None}


def is_number(text: str) -> bool:
    """Whether it has any reading."""
    return (len(text) <= LONGEST and PLAIN.fullmatch(text) is not None) or bool(readings(text))


def decimal_mark(texts: Collection[str], usual: str, simple: Iterable[str] = ()) -> str:
    """The mark that the texts show to be theirs, or nothing if they leave it in doubt.

    Where points are `usual` they need no proof, unless some number has a comma or two points.
    Further texts that are known to be `SIMPLE` have neither.
    """
    if usual == "." and not any(readings(t) for t in texts if "," in t or t.count(".") > 1):
        return "."
    marked = [text for text in (*texts, *simple) if "," in text or "." in text]
    proven = [
        mark
        for mark, other in ((".", ","), (",", "."))
        if any(readings(t).keys() == {mark} for t in marked if mark in t or t.count(other) > 1)
    ]
    return proven[0] if len(proven) == 1 else ""


def meaning(text: str, mark: str) -> float | str:
    """The number under `mark`, or else the one number that the text can mean, or else the text."""
    if mark and (value := read_number(text, mark)) is not None:
        return value
    values = set(readings(text).values())
    return values.pop() if len(values) == 1 else text
