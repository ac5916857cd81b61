"""Putting the page's markup, style and scripts into one file, which can load nothing else."""

import base64
import hashlib
import re
from collections.abc import Mapping
from html import escape
from pathlib import Path
from string import Template

PAGE = Path(__file__).parent / "page"
IMPORT = re.compile(r'^import (\{[^}]*\}) from "(.+)";$', re.MULTILINE)
EXPORT = re.compile(r"^export ((?:async )?(?:function|class|const) ([\w$]+))", re.MULTILINE)


def assemble(
    entry: Path, allowed: Mapping[str, str], title: str = "sdcore", content: str = ""
) -> str:
    """The page that the script `entry` starts. `allowed` widens its content security policy."""
    script, style = joined(entry), (PAGE / "page.css").read_text("utf-8")
    policy = {"default-src": "'none'", "base-uri": "'none'", "form-action": "'none'"}
    policy |= {"img-src": "data:", "style-src": _hash(style), **allowed}
    policy["script-src"] = f"{_hash(script)} {allowed.get('script-src', '')}".strip()
    return Template((PAGE / "index.html").read_text("utf-8")).substitute(
        policy="; ".join(f"{kind} {sources}" for kind, sources in policy.items()),
        title=escape(title),
        style=style,
        content=content,
        script=script,
    )


def joined(entry: Path) -> str:
    """A module after those that it imports. Each keeps its scope, and is named by its file."""
    scopes: dict[Path, str] = {}

    def add(path: Path) -> str:
        if path not in scopes:
            text = IMPORT.sub(
                lambda found: f"const {found[1]} = {add((path.parent / found[2]).resolve())};",
                path.read_text("utf-8"),
            )
            exported = ", ".join(name for _, name in EXPORT.findall(text))
            body = EXPORT.sub(r"\1", text)
            scopes[path] = f"const {path.stem}_js = (() => {{\n{body}return {{{exported}}};\n}})();"
        return f"{path.stem}_js"

    add(entry.resolve())
    return "\n".join(scopes.values())


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
