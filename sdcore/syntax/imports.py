"""Reading an equation file and all that it imports."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib import resources
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

from sdcore.errors import Diagnostic, Error, Fault, ModelError, Source, suggest
from sdcore.support import files, limits, traces
from sdcore.syntax import replacing, tree
from sdcore.syntax.binding import Declared
from sdcore.syntax.joining import File, join
from sdcore.syntax.parser import parse_module
from sdcore.syntax.tree import Named, key

BUNDLED = "sdcore:"  # begins the path of a file among the bundled models

Item = TypeVar("Item", bound=tree.Declaration)
Translators = Mapping[str, Callable[[Path], tree.Module]]  # by the ending of a file's name
Listing = Callable[[tree.Dimension], tuple[str, ...]]  # reads the elements of one from its file


def read_module(
    source: Source,
    folder: Path,
    translators: Translators | None = None,
    base: tree.Module | None = None,
    listed: Listing = attrgetter("elements"),
) -> tree.Module:
    """Data files become relative to `folder`. The first file that has a time line gives it.

    A source that edits a `base` is read as if it imported that, and needs no `replace`.
    """
    reader, module = Reader(translators or {}, listed, _parsed), parse_module(source)
    reader.start(source, replacing.as_edit(module, base) if base else module, folder, base)
    if any(file.prefix for file in reader.files):  # whose variables might be named like elements
        reader.list_dimensions()
    return reader.joined(edits=base is not None)


class Reader:
    def __init__(
        self, translators: Translators, listed: Listing, parsed: Callable[[Path], tree.Module]
    ) -> None:
        self.translators, self.listed, self.parsed = translators, listed, parsed
        self.files: list[File] = []  # each before those that it imports
        self.imported: dict[Path, File] = {}
        self.replacers: list[tuple[Named, File]] = []  # in the order in which they take effect
        self.faults: list[Diagnostic] = []

    def start(
        self, source: Source, module: tree.Module, folder: Path, base: tree.Module | None = None
    ) -> File:
        chain = (traces.look(Path.resolve, Path(source.name)),)
        return self.read(source.name, module, folder, Declared(), "", chain, base)

    def list_dimensions(self) -> None:
        """Tell the binder the elements that files give."""
        dimensions = self.files[0].names.dimensions
        for word, item in dimensions.items():
            if item.file:
                dimensions[word] = replace(item, elements=self.listed(item))

    def joined(self, edits: bool = False) -> tree.Module:
        if len(self.files) == 1:
            return replace(self.files[0].module, faults=(*self.faults,))
        return join(self.files, self.replacers, self.files[1] if edits else None, self.faults)

    def read(
        self,
        name: str,
        module: tree.Module,
        folder: Path,
        names: Declared,
        prefix: str,
        chain: tuple[Path, ...],
        base: tree.Module | None = None,
    ) -> File:
        own = (item for item in module.body if isinstance(item, Named | tree.Check | tree.Observe))
        order = module.clock.order if chain[1:] else None  # an importer may have another
        body = tuple([_located(item, folder, order) for item in own])
        file = self.add(name, replace(module, body=body), names, prefix)
        if base:  # its datasets have had their turn
            origins = tuple(replace(origin, datasets=()) for origin in base.origins)
            file.imports.add(self.add("the model", replace(base, origins=origins), names, prefix))
        aliases: dict[Path, str] = {}
        for item in (item for item in module.body if isinstance(item, tree.Import)):
            path = locate(item.path, folder)
            remedy = "Imports are relative to the file that has them, and form no circle."
            try:
                imported = self.follow(path, item.alias, file, chain)
                file.imports |= {imported, *imported.imports}
                if aliases.setdefault(traces.look(Path.resolve, path), item.alias) != item.alias:
                    remedy = "For two copies, make it a component and `use` it twice."
                    raise Error("a file can be imported only once")
                remedy = "Rename one, or import the file with `as`."
                _share(imported.names, names, f"{key(item.alias)}." if item.alias else "")
            except ModelError as error:
                self.faults += error.diagnostics
            except Error as error:
                self.faults.append(Diagnostic(str(error), item.span, remedy, Fault.file))
        new = (item.declaration for item in module.body if isinstance(item, tree.Replacement))
        self.claim([_located(item, folder, order) for item in new], file)
        return file

    def add(self, name: str, module: tree.Module, names: Declared, prefix: str) -> File:
        self.faults += module.faults
        self.files.append(file := File(name, module, names, prefix))
        names.declare(module.body)
        return file

    def follow(self, path: Path, alias: str, importer: File, chain: tuple[Path, ...]) -> File:
        if (identity := traces.look(Path.resolve, path)) in chain:
            raise Error(f"{path.name} imports itself")
        if len(chain) > limits.CALL_DEPTH:
            raise Error(f"imports are nested deeper than the limit of {limits.CALL_DEPTH}")
        if identity not in self.imported:
            names = Declared() if alias else importer.names
            names.dimensions = importer.names.dimensions
            prefix = f"{importer.prefix}{alias}." if alias else importer.prefix
            if translate := self.translators.get(path.suffix.lower()):
                file = self.add(path.name, translate(path), names, prefix)
            else:
                place = path.parent, names, prefix, (*chain, identity)
                file = self.read(path.name, self.equations(path), *place)
            self.imported[identity] = file
        return self.imported[identity]

    def equations(self, path: Path) -> tree.Module:
        module = self.parsed(path)
        # A fault quotes its line, and somebody else's model must not get a private file quoted.
        if module.faults and path.resolve().suffix.lower() != ".sd":
            raise Error(f"{path.name} is not a file of .sd equations")
        return module

    def claim(self, replacements: Sequence[Named], file: File) -> None:
        """Keep those of a file's replacements whose place is clear."""
        offered = {
            replacing.identity(item, other.prefix): (other.prefix + item.name)[len(file.prefix) :]
            for other in (file.imports if replacements else ())
            for item in other.module.body
            if isinstance(item, Named)
        }
        owners = {replacing.identity(item, by.prefix): by for item, by in self.replacers}
        for item in replacements:
            identity = replacing.identity(item, file.prefix)
            if identity not in offered:
                message = f"there is no imported '{item.name}' to replace"
                remedy = suggest(item.name, sorted(offered.values()), "Leave out `replace`.")
                self.faults.append(Diagnostic(message, item.span, remedy, Fault.unknown))
            elif identity in owners and owners[identity] not in file.imports:
                message = f"'{item.name}' is replaced twice"
                self.faults.append(Diagnostic(message, item.span, "Keep one.", Fault.duplicate))
            else:
                self.replacers.append((item, file))
                owners[identity] = file


def _parsed(path: Path) -> tree.Module:
    return parse_module(Source(str(path), files.read_text(path)))


def locate(path: str, folder: Path) -> Path:
    if path.startswith(BUNDLED):
        return Path(str(resources.files("sdcore.models")), path.removeprefix(BUNDLED))
    return folder / path


def _located(item: Item, folder: Path, order: tree.Order | None) -> Item:
    if isinstance(item, tree.Variable) and tree.is_tabled(item):
        equations = (replace(e, value=_located_cells(e.value, folder)) for e in item.equations)
        item = replace(item, equations=tuple(equations))
    if isinstance(item, tree.Variable) and item.file:
        return replace(
            item, file=str(folder / item.file), heading=item.name, order=item.order or order
        )
    if isinstance(item, tree.Dimension) and item.file:
        return replace(item, file=str(folder / item.file))
    if isinstance(item, tree.Component):
        return replace(item, body=tuple([_located(inner, folder, order) for inner in item.body]))
    return item


def _located_cells(expr: tree.Expr, folder: Path) -> tree.Expr:
    if tree.reads_cells(expr) and isinstance(file := expr.args[0], tree.Text):
        return replace(expr, args=(replace(file, value=str(folder / file.value)), *expr.args[1:]))
    return expr


def _share(imported: Declared, importer: Declared, prefix: str) -> None:
    for table in ("values", "instances", "components"):
        for name, entry in list(getattr(imported, table).items()):
            if getattr(importer, table).setdefault(prefix + name, entry) is not entry:
                raise Error(f"'{prefix}{name}' is declared twice")
