"""An XML file as nodes that ignore namespaces and know their place in the text."""

from __future__ import annotations

import codecs
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from lxml import etree

from sdcore.errors import Error, Fault, ModelError, Source, Span
from sdcore.support import traces
from sdcore.support.files import ENCODINGS, decode, read_bytes
from sdcore.translators.xmile import layouts

ESCAPES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}


@lru_cache(1 << 16)
def tidy(name: str) -> str:
    """A name on one line. XMILE writes a line break in a name as a backslash and an n."""
    if "\\" in name:
        name = re.sub(r'\\([n"\\])', lambda match: " " if match[1] == "n" else match[1], name)
    return " ".join(name.split())


@lru_cache(1 << 16)
def spaced(name: str) -> str:
    """A name as Stella shows it."""
    return " ".join(name.replace("\\n", " ").replace("_", " ").strip('" \n\t').split())


def read_document(path: Path) -> Node:
    content = read_bytes(path)
    text = decode(content, path, _encodings(content))
    if not text.strip():
        raise Error(f"{path} is empty")
    file = XmlFile(path, text)
    if declared := re.search(r"<!ENTITY", text):
        line = text.count("\n", 0, declared.start()) + 1
        message = "XML entities are not read"
        raise Fault.unsupported(message, file.line(line), "Write their text in place.")
    if "xmlns:isee" not in text:  # many files use the prefix without declaring it
        text = re.sub(r"<xmile(?=[\s>])", '<xmile xmlns:isee="isee"', text, count=1)
    # The text is decoded, but older versions of libxml2 still refuse a name that they do not know.
    if named := re.match(r"""(<\?xml[^>]*encoding=["'])[\w.-]+""", text):
        text = f"{named[1]}utf-8{text[named.end() :]}"
    # Pictures in a model can pass the parser's usual limit on the length of a text.
    parser = etree.XMLParser(
        encoding="utf-8",
        resolve_entities=False,
        remove_comments=True,
        remove_pis=True,
        huge_tree=True,
    )
    try:
        root = Node(etree.fromstring(text.encode(), parser), file)
    except etree.XMLSyntaxError as error:
        cause = re.sub(r",? line \d+, column \d+$", "", error.msg)
        remedy = "Mend it, or save the model again."
        raise Fault.syntax(f"broken XML: {cause}", file.line(error.lineno or 1), remedy) from None
    if root.tag != "xmile":
        message = f"this is not an XMILE file: it begins with <{root.tag}>"
        raise Fault.syntax(message, root.span, "Export the model as XMILE.")
    layouts.standardise(root.element)
    return root


def _encodings(content: bytes) -> list[str]:
    """UTF-8 stays a candidate, since editors save as that without changing the declaration."""
    declared = re.match(rb"""<\?xml[^>]*encoding=["']([\w-]+)""", content)
    with suppress(LookupError):
        if declared and not (name := codecs.lookup(declared[1].decode()).name).startswith("utf"):
            return ["utf_8", name]
    return ENCODINGS


class XmlFile:
    """The text with `&lt;` and its like written out, so that equations can be parsed in place."""

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        for escape, sign in ESCAPES.items():  # the ampersand last, so that it begins no escape
            text = text.replace(escape, sign)
        self.source = Source(str(path), text)

    @cached_property
    def starts(self) -> list[int]:
        text = self.source.text
        indents = re.finditer(r"\n[ \t]*", text)
        first = len(text) - len(text.lstrip(" \t"))
        return [first, *map(re.Match.end, indents), len(text)]

    def line(self, number: int) -> Span:
        if not 0 < number < len(self.starts):
            number = max(1, min(number, len(self.starts) - 1))
        return Span(self.source, self.starts[number - 1], self.starts[number])


class Node:
    __slots__ = ("_below", "_children", "_tags", "element", "file", "tag")

    def __init__(self, element: Any, file: XmlFile) -> None:
        self.element, self.file = element, file
        self.tag: str = local_name(element.tag)
        self._children: list[Node] = []
        self._tags: Tags | None = None
        self._below: dict[str, Tags] | None = None

    @property
    def children(self) -> list[Node]:
        self._index()
        return self._children

    def _index(self) -> Tags:
        if self._tags is None:
            self._children = [Node(c, self.file) for c in self.element if type(c.tag) is str]
            self._tags = _by_tag(self._children)
        return self._tags

    def all(self, tag: str, *inner: str) -> list[Node]:
        """The nodes at the end of a path of tags."""
        found = (self._tags or self._index()).get(tag, [])
        if not (found and inner):
            return found
        # Each of an array's equations asks about all its elements, so they share one index.
        below = self._below = self._below or {}
        if tag not in below:
            below[tag] = _by_tag(child for node in found for child in node.children)
        found = below[tag].get(inner[0], [])
        return [last for node in found for last in node.all(*inner[1:])] if inner[1:] else found

    def find(self, tag: str, *inner: str) -> Node | None:
        found = (self._tags or self._index()).get(tag)
        if found and inner:
            found = self.all(tag, *inner)
        return found[0] if found else None

    def get(self, name: str, default: str = "") -> str:
        if (value := self.element.get(name)) is not None:
            return value
        for attribute in self.element.keys():  # noqa: SIM118
            if local_name(attribute) == name:
                return self.element.get(attribute)
        return default

    def setting(self, name: str) -> str:
        """A value that some versions write as an attribute, and others as a child."""
        child = self.find(name)
        return self.get(name, child.text if child else "")

    def flag(self, name: str, default: bool = False) -> bool:
        return self.get(name, str(default)).strip().lower() in ("true", "1")

    def number(self, text: str) -> float:
        with suppress(ValueError):
            if math.isfinite(value := float(text)):
                return value
        message = f"'{text.strip()[:40]}' in <{self.tag}> is not a number"
        raise Fault.syntax(message, self.span, "Write a number such as 0.25.")

    def numbers(self, texts: list[str]) -> tuple[float, ...]:
        with suppress(ValueError):
            if all(map(math.isfinite, values := tuple(map(float, texts)))):
                return values
        return tuple(map(self.number, texts))  # which names the one at fault

    def unsupported(self, what: str, remedy: str) -> ModelError:
        return Fault.unsupported(f"{what} is not supported", self.span, remedy)

    def warn(self, message: str) -> None:
        traces.warn(f"{self.span}: {message}")

    @property
    def name(self) -> str:
        if not (name := tidy(self.get("name"))):
            raise Fault.incomplete(f"this <{self.tag}> has no name", self.span, 'Add: name="..."')
        return name

    @property
    def text(self) -> str:
        return str(self.element.text or "").strip()

    @property
    def span(self) -> Span:
        return self.file.line(self.element.sourceline or 1)

    @property
    def content(self) -> Span:
        return self.place(self.element.text or "", "><")

    def place(self, text: str, marks: str) -> Span:
        """Where a text of this node lies between two marks, unless it is written another way."""
        source, start, end = self.span
        if at := source.text.find(text.join(marks), start, end + len(text) + 2) + 1:
            return Span(source, at, at + len(text))
        apart = Source(f"{source.name}:{self.element.sourceline}, equation", text)
        return Span(apart, 0, len(text))


Tags = dict[str, list[Node]]


def _by_tag(nodes: Iterable[Node]) -> Tags:
    tags: Tags = {}
    for node in nodes:
        tags.setdefault(node.tag, []).append(node)
    return tags


@lru_cache(1 << 10)
def local_name(name: str) -> str:
    return name.rpartition("}")[2]
