"""An XML file as nodes that ignore namespaces and know their place in the text."""

from __future__ import annotations

import codecs
import math
import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from xml.sax.saxutils import unescape

from lxml import etree

from sdcore.errors import Error, Fault, ModelError, Source, Span
from sdcore.support import traces
from sdcore.support.files import ENCODINGS, read_bytes, read_text
from sdcore.translators.xmile import layouts


@lru_cache(1 << 16)
def tidy(name: str) -> str:
    """A name on one line. XMILE writes a line break in a name as a backslash and an n."""
    plain = re.sub(r'\\([n"\\])', lambda match: " " if match[1] == "n" else match[1], name)
    return " ".join(plain.split())


def spaced(name: str) -> str:
    """A name as Stella shows it."""
    return " ".join(name.replace("\\n", " ").replace("_", " ").strip('" \n\t').split())


def read_document(path: Path) -> Node:
    text = read_text(path, _encodings(path))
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
    text = re.sub(r"""\A(<\?xml[^>]*encoding=["'])[\w.-]+""", r"\1utf-8", text)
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


def _encodings(path: Path) -> list[str]:
    """UTF-8 stays a candidate, since editors save as that without changing the declaration."""
    declared = re.match(rb"""<\?xml[^>]*encoding=["']([\w-]+)""", read_bytes(path))
    with suppress(LookupError):
        if declared and not (name := codecs.lookup(declared[1].decode()).name).startswith("utf"):
            return ["utf_8", name]
    return ENCODINGS


class XmlFile:
    """The text with `&lt;` and its like written out, so that equations can be parsed in place."""

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.source = Source(str(path), unescape(text, {"&quot;": '"', "&apos;": "'"}))
        self.starts = [line.end() for line in re.finditer(r"(?m)^[ \t]*", self.source.text)]
        self.starts.append(len(self.source.text))

    def line(self, number: int) -> Span:
        number = max(1, min(number, len(self.starts) - 1))
        return Span(self.source, self.starts[number - 1], self.starts[number])


class Node:
    def __init__(self, element: Any, file: XmlFile) -> None:
        self.element, self.file = element, file
        self.tag: str = local_name(element.tag)
        self._first: dict[tuple[str, ...], Node | None] = {}

    @cached_property
    def children(self) -> list[Node]:
        return [Node(child, self.file) for child in self.element.iterchildren(etree.Element)]

    @cached_property
    def _tags(self) -> dict[str, list[Node]]:
        tags = defaultdict(list)
        for child in self.children:
            tags[child.tag].append(child)
        return tags

    def all(self, *path: str) -> list[Node]:
        """The nodes at the end of a path of tags."""
        found = [self]
        for tag in path:
            found = [child for node in found for child in node._tags.get(tag, ())]
        return found

    def find(self, *path: str) -> Node | None:
        if len(path) == 1:
            return found[0] if (found := self._tags.get(path[0])) else None
        if path not in self._first:  # each of an array's equations asks about all its elements
            self._first[path] = next(iter(self.all(*path)), None)
        return self._first[path]

    def get(self, name: str, default: str = "") -> str:
        for attribute, value in self.element.items():
            if attribute.endswith(name) and local_name(attribute) == name:
                return value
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


@lru_cache(1 << 10)
def local_name(name: str) -> str:
    return name.rpartition("}")[2]
