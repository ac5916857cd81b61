"""A file with what it includes and links to, and every variable of every module in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from sdcore.errors import Error, Fault, Report, suggest
from sdcore.support import limits, traces
from sdcore.support.files import PathLike
from sdcore.syntax.tree import key
from sdcore.translators.data.paths import find_file
from sdcore.translators.xmile import vendors
from sdcore.translators.xmile.document import Node, read_document
from sdcore.translators.xmile.expressions import XMILE

VARIABLES = ("stock", "flow", "aux", "gf")


@dataclass(eq=False)
class Entity:
    """A variable in one module. `prefix` is the module's part of its name, with the dot."""

    name: str
    prefix: str
    node: Node
    dims: tuple[str, ...]  # as they are written, so one may come twice
    behaviors: tuple[Node, ...] = ()  # the nearest first
    group: str = ""
    source: Entity | None = None  # what a module's input is connected to

    def mark(self, tag: str) -> Node | None:
        """A tag of the variable, or else of one of its elements."""
        return self.node.find(tag) or self.node.find("element", tag)

    @property
    def has_graph(self) -> bool:
        return self.node.tag == "gf" or bool(self.mark("gf"))

    @property
    def origin(self) -> Entity:
        """The variable at the far end of its connections."""
        entity, seen = self, set()
        while entity.source and entity not in seen:
            seen.add(entity)
            entity = entity.source
        return entity


def contents(model: Node) -> list[Node]:
    """A model's variables, modules and groups. Stella 10 has no <variables> around them."""
    return [node for holder in (model, *model.all("variables")) for node in holder.children]


def entities(model: Node, prefix: str, behaviors: tuple[Node, ...]) -> Iterator[Entity]:
    nodes = contents(model)
    groups = {
        key(XMILE.unquote(member.get("name"))): group.name
        for group in nodes
        if group.tag == "group"
        for member in group.all("entity")
    }
    for node in nodes:
        if node.tag in VARIABLES:
            dims = tuple(dim.name for dim in node.all("dimensions", "dim"))
            group = groups.get(key(name := node.name), prefix[:-1])
            yield Entity(prefix + name, prefix, node, dims, behaviors, group)


def _only_settings(document: Node) -> bool:
    return all(child.tag in ("header", "behavior", "style") for child in document.children)


def _path(resource: str) -> str:
    """Stella marks a relative path with `r../`."""
    return resource.removeprefix("r../").removeprefix("file://")


def _named(models: list[Node], name: str) -> Node | None:
    return next((m for m in models if key(XMILE.unquote(m.get("name"))) == key(name)), None)


class Project:
    def __init__(self, path: Path, files: Mapping[str, PathLike], report: Report) -> None:
        self.files, self.report = files, report
        self.documents: dict[Path, Node] = {}
        self.entities: dict[str, Entity] = {}
        self._aliases: dict[str, Entity | None] = {}  # None where a name has several meanings
        self.root = self._open(path)
        self.vendor = vendors.identify(self.root)
        self.models = {key(XMILE.unquote(m.get("name"))): m for m in self.all("model")[::-1]}
        main = self.models.get("") or self.root.find("model")
        if not main:
            message = "the file has no <model>"
            raise Fault.incomplete(message, self.root.span, "Open the file that has one.")
        self.main = self._linked(main)
        self.instances: list[tuple[Node, str]] = []  # each model in use, with its prefix
        self._modules: list[tuple[Node, str]] = []
        governing = (d for d in self.documents.values() if d is self.root or _only_settings(d))
        self._enter(self.main, "", tuple(b for d in governing for b in d.all("behavior")), ())
        for module, parent in self._modules:
            for connection in module.all("connect") + module.all("connect2"):
                with report:
                    self._connect(connection, parent, f"{parent}{module.name}.")
        for entity in self.entities.values():
            self._connect_own(entity)

    def all(self, *path: str) -> list[Node]:
        """What the files hold at their top level, those read first coming first."""
        return [node for document in self.documents.values() for node in document.all(*path)]

    def find(self, name: str, prefix: str) -> Entity | None:
        """What a name means in a module. A qualified one may begin in any module around it."""
        if found := self.entities.get(key(prefix + name)):
            return found
        if name.startswith("."):
            return self.entities.get(key(name[1:]))
        modules = prefix.split(".")[:-1] if "." in name else []
        for depth in reversed(range(len(modules))):
            if found := self.entities.get(key(".".join([*modules[:depth], name]))):
                return found
        return self._aliases.get(key(name if "." in name else prefix + name))

    def inverted(self, dt: Node) -> bool:
        """Whether <dt> holds steps per unit of time. Stella 10 marks the step itself so too."""
        product = self.root.find("header", "product")
        old = self.vendor.stella and product and product.get("version").startswith("10.")
        return dt.flag("reciprocal") and not (old and dt.number(dt.text) < 1)

    def _step(self, dt: Node) -> float:
        step = dt.number(dt.text)
        return 1 / step if step and self.inverted(dt) else step

    def given(self, resource: str) -> PathLike | None:
        """The file that the caller has put in the place of one that the model names."""
        return self.files.get(resource) or self.files.get(_path(resource))

    def locate(self, node: Node, resource: str) -> Path:
        """The file that a node names."""
        name = _path(resource)
        if given := self.given(resource):
            return Path(given)
        try:
            return find_file(node.file.path.parent, name)
        except Error as error:
            remedy = f"Put it beside the model, or say where it is: files={{{name!r}: path}}"
            raise Fault.file(str(error), node.span, remedy) from None

    def _open(self, path: Path) -> Node:
        pending = [path]
        for next_path in pending:
            if (real := traces.look(Path.resolve, next_path)) in self.documents:
                continue
            document = self.documents[real] = read_document(next_path)
            for holder in (document, *document.all("header")):
                for include in holder.all("includes", "include"):
                    pending += self._included(include)
        return self.documents[path.resolve()]

    def _included(self, include: Node) -> list[Path]:
        resource = include.get("resource")
        if "*" not in resource:
            return [self.locate(include, resource)]
        pattern = include.file.path.parent / resource
        return traces.look(traces.matches, pattern.parent, pattern.name.replace("**", "*"))

    def _linked(self, node: Node) -> Node:
        """The model that a node keeps in another file, or else the node."""
        if node.get("encryption-scheme") or node.get("encryption_scheme"):
            raise node.unsupported("an encrypted model", "Save it without a password.")
        if not (resource := node.get("resource") or node.get("url")):
            return node
        models = self._open(self.locate(node, resource)).all("model")
        name = XMILE.unquote(node.get("model_name") or node.get("name"))
        if not (model := _named(models, name) or _named(models, "") or next(iter(models), None)):
            message = f"'{resource}' has no <model>"
            raise Fault.incomplete(message, node.span, "Name a file that has one.")
        return model

    def _enter(
        self, model: Node, prefix: str, behaviors: tuple[Node, ...], chain: tuple[Node, ...]
    ) -> None:
        self.instances.append((model, prefix))
        # Stella names a variable by its innermost module alone, wherever that is nested.
        innermost = f"{self._modules[-1][0].name}." if chain else ""
        for entity in entities(model, prefix, (*model.all("behavior"), *behaviors)):
            with self.report:
                if self.entities.setdefault(key(entity.name), entity) is not entity:
                    message = f"'{entity.name}' is declared twice"
                    raise Fault.duplicate(message, entity.node.span, "Rename one of the two.")
            graphs = (g for g in entity.node.all("gf") if g.children and g.get("name"))
            for alias in (innermost + entity.node.name, *(prefix + g.name for g in graphs)):
                self._aliases[key(alias)] = None if key(alias) in self._aliases else entity
        for module in (node for node in contents(model) if node.tag == "module"):
            inner = self._model(module)
            self._check(module, inner)
            self._modules.append((module, prefix))
            if inner is model or inner in chain:
                remedy = "A model cannot be a module of itself."
                raise Fault.loop(f"the module '{module.name}' contains itself", module.span, remedy)
            count = len(self._modules) + len(self.entities)
            if len(chain) >= limits.CALL_DEPTH or count > limits.INSTANCES:
                raise Error(
                    f"{module.span}: the modules expand past the limits of "
                    f"{limits.CALL_DEPTH} levels and {limits.INSTANCES:,} variables"
                )
            self._enter(inner, f"{prefix}{module.name}.", behaviors, (*chain, model))

    def _check(self, module: Node, model: Node) -> None:
        if module.find("dimensions", "dim"):
            what = f"the arrayed module '{module.name}'"
            raise module.unsupported(what, "Give its variables the dimensions instead.")
        own = model.find("sim_specs", "dt")
        outer = self.main.find("sim_specs", "dt") or self.root.find("sim_specs", "dt")
        if own and self._step(own) != (self._step(outer) if outer else 1):
            what = f"a time step of its own for the module '{module.name}'"
            raise own.unsupported(what, "Remove its <sim_specs>.")

    def _model(self, module: Node) -> Node:
        name = XMILE.unquote(module.get("model_name") or module.name)
        beside = self.documents[module.file.path.resolve()].all("model")
        found = self._linked(_named(beside, name) or self.models.get(key(name)) or module)
        if found is module:
            remedy = suggest(name, self.models, "Add its <model>, or name its file in 'resource'.")
            raise Fault.incomplete(f"the module '{name}' has no model", module.span, remedy)
        return found

    def _connect(self, connection: Node, parent: str, module: str) -> None:
        """Tools differ in whether a plain name belongs to the module or to the model around it."""

        def end(side: str, prefixes: tuple[str, ...], other: Entity | None) -> Entity | None:
            name = XMILE.unquote(connection.get(side))
            if name.startswith("."):
                prefixes = (self._top(parent) if self.vendor.stella else parent, parent, "")
            for prefix in prefixes:
                entity = self.find(name.removeprefix("."), prefix)
                if entity and entity is not other:
                    return entity
            if self.vendor.stella:  # it keeps the connections of variables that were deleted
                return None
            message = f"the connection {side} '{name}' names no variable"
            known = (entity.name for entity in self.entities.values())
            remedy = suggest(parent + name, known, "Remove it.")
            raise Fault.unknown(message, connection.span, remedy)

        outside = "." in connection.get("to") or connection.tag == "connect2"
        if target := end("to", (parent, module) if outside else (module, parent), None):
            self._feed(target, end("from", (parent, module), target), connection)

    def _top(self, prefix: str) -> str:
        """The prefix of the nearest model around a module that has no name: its file's first."""
        unnamed = (at for model, at in self.instances if not model.get("name"))
        return max((at for at in unnamed if prefix.startswith(at)), key=len, default="")

    def _connect_own(self, entity: Entity) -> None:
        """Stella 10 keeps a connection in the variables at its ends."""
        for end in entity.node.all("to"):
            if target := self.find(XMILE.unquote(end.text), entity.prefix):
                target.source = entity
        for end in entity.node.all("from"):
            self._feed(entity, self.find(XMILE.unquote(end.text), entity.prefix), end)

    def _feed(self, target: Entity, source: Entity | None, connection: Node) -> None:
        target.source = source or target.source
        if not target.source and connection.tag != "connect2":
            connection.warn(f"the source of '{target.name}' is gone, so its own equation counts")
