"""One variable's expressions, with XMILE's names and functions turned into `.sd`'s."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sdcore.errors import Fault, Span, suggest
from sdcore.syntax import tree
from sdcore.syntax.tree import Apply, Call, Each, Expr, Name, Number, key
from sdcore.translators.functions import OMITTED, Foreign
from sdcore.translators.xmile import arrays, containers, functions, graphs
from sdcore.translators.xmile.dimensions import Dimensions
from sdcore.translators.xmile.document import Node
from sdcore.translators.xmile.expressions import parse
from sdcore.translators.xmile.macros import Macros
from sdcore.translators.xmile.project import Entity
from sdcore.translators.xmile.subscripts import Guards, Reduction, SubscriptReader
from sdcore.translators.xmile.vendors import Vendor

NAMESPACES = ("std", "isee", "user")


@dataclass
class Vocabulary:
    """What the equations of the model, or of one macro, can refer to."""

    find: Callable[[str, str], Entity | None]
    dimensions: Dimensions
    values: set[str]  # the keys that could hide a builtin value
    callables: set[str]  # or a builtin function
    macros: Macros
    vendor: Vendor
    invalid: Expr  # what a subscript that is out of range gives
    tables: dict[Entity, str] = field(default_factory=dict)  # made for the variables looked up
    ignored: set[str] = field(default_factory=set)  # named in arguments that have no effect

    def table(self, entity: Entity) -> str:
        """The name of the table that holds a variable's graphical function."""
        if entity.node.tag == "gf":
            return entity.name
        if entity not in self.tables:
            name = f"{entity.name} table"
            while key(name) in self.values:
                name += " table"
            self.values.add(key(name))
            self.tables[entity] = name
        return self.tables[entity]

    def apply(self, record: Foreign, span: Span | None, *args: Expr) -> Expr:
        call = Call(Name(record.name), args, span=span)
        self.ignored |= record.ignored(call)
        return record.translate(call, self.values, self.callables)

    def builtin(self, name: str, *args: Expr) -> Call:
        return Call(Name(f"std.{name}" if name in self.callables else name), args)


class Equations:
    def __init__(self, names: Vocabulary, entity: Entity) -> None:
        self.names, self.entity = names, entity
        dimensions, span = names.dimensions, entity.node.span
        self.subscripts = SubscriptReader(
            dimensions, entity.dims, self.value, self._is_value, names.builtin, span
        )
        self.dialect, self.functions = names.vendor.dialect, names.vendor.functions
        self.within: Reduction | None = None
        self.transposed = False

    def written(self, node: Node | None) -> Expr | None:
        """An equation, not yet translated."""
        return parse(node.content, self.dialect, self._is_known) if node else None

    def read(self, node: Node | None) -> Expr | None:
        expr = self.written(node) if node else None
        return expr and self.value(expr)

    def attribute(self, node: Node, name: str) -> Expr | None:
        expr = parse(node.place(node.get(name), '""'), self.dialect, self._is_known)
        return expr and self.value(expr)

    def value(self, expr: Expr) -> Expr:
        match expr:
            case Number():
                return expr
            case Name():
                return self._name(expr)
            case Call():
                return self._call(expr)
            case Apply("'", (inner,)):
                self.transposed = not self.transposed
                inner = self.value(inner)
                self.transposed = not self.transposed
                return inner
            case Apply("@"):
                at = self.subscripts.left_position(expr)
                return self.subscripts.position(self.subscripts.axes[at])
            case Apply("//"):
                return self._call(Call(Name("std.safediv"), expr.args, span=expr.span))
            case Apply("*.*"):
                return arrays.inner_product(self, expr)
            case Apply("rem"):
                remainder = self.names.builtin("rem", *map(self.value, expr.args))
                return replace(remainder, span=expr.span)
            case Apply():
                return Apply(expr.operator, tuple(map(self.value, expr.args)), span=expr.span)
            case tree.List():
                items = [self.value(item) for item in tree.children(expr)]
                plain = tuple(item.value if isinstance(item, Number) else item for item in items)
                return replace(expr, items=plain)
            case Each():
                message = "'!' is not part of XMILE"
                raise Fault.syntax(message, expr.span, "Write * for all elements.")
        return expr

    def find(self, name: str) -> Entity | None:
        found = self.names.find(name, self.entity.prefix)
        return found or (self.entity if key(name) == "self" else None)

    def _is_value(self, name: str) -> bool:
        return bool(self.find(name)) or _unqualified(name) in self.functions

    def _is_known(self, name: str) -> bool:
        return bool(self.find(name)) or key(name) in self.names.values

    def _name(self, name: Name) -> Expr:
        dimensions = self.names.dimensions
        if entity := self.find(name.name):
            if len(name.subscripts) == len(entity.dims) + 1 and containers.holds_many(entity):
                return containers.item(self, name)
            if not entity.dims:
                return Name(entity.name, name.subscripts, name.outer, span=name.span)
            reference, guards = self.reference(name, entity.name, entity)
            return guards.around(reference, self.names.invalid)
        if name.name in dimensions:
            return self.subscripts.position(name.name)
        if parts := dimensions.qualified(name.name):
            return Number(dimensions.elements(parts[0])[key(parts[1])], span=name.span)
        forms = self.functions.get(_unqualified(name.name), ())
        if name.name in self.names.macros or any(0 in form.counts for form in forms):
            return self._call(Call(name, (), span=name.span))
        element = any(key(name.name) in elements for elements in dimensions.places.values())
        return Name(name.name if element else self.entity.prefix + name.name, span=name.span)

    def reference(self, name: Name, spelled: str, entity: Entity) -> tuple[Name, Guards]:
        name = Name(spelled, name.subscripts, name.outer, span=name.span)
        if not entity.dims:
            return name, Guards()
        return self.subscripts.reference(name, entity.dims, self.within, self.transposed)

    def origin(self, name: Expr) -> Entity | None:
        """The variable that a name means, or the one that it is connected to."""
        entity = self.find(name.name) if isinstance(name, Name) else None
        return entity and entity.origin

    def graph(self, name: Expr) -> Name | None:
        """The table for a name that has a graphical function, perhaps through a connection."""
        entity = self.origin(name)
        if not isinstance(name, Name) or not entity or not entity.has_graph:
            return None
        return self.reference(name, self.names.table(entity), entity)[0]

    def _extrapolates(self, name: Expr) -> bool:
        entity = self.origin(name)
        return bool(entity and graphs.mode(entity.mark("gf") or entity.node) == "extrapolate")

    def _call(self, call: Call) -> Expr:
        spelled = call.function.name
        name = _unqualified(spelled)
        if len(call.args) == 1 and (table := self.graph(call.function)):
            return Call(table, (self.value(call.args[0]),), span=call.span)
        macros = self.names.macros
        if spelled in macros or (name in macros and name not in self.functions):
            component = macros.component(spelled if spelled in macros else name, len(call.args))
            macro = Name(component, span=call.function.span)
            return Call(macro, tuple(map(self.value, call.args)), span=call.span)
        if name in functions.UNDEFINED:
            return self.apply(functions.NAN, call)
        if inside := containers.call(self, name, call):
            return inside
        if name in functions.VARIADIC and len(call.args) > 1:
            return arrays.of_several(self, name, call)
        if name not in self.functions:
            known = [r.name for r in functions.RECORDS] + [m.node.name for m in macros.all]
            usual = "Define it as a macro or a graphical function."
            remedy = functions.REFUSED.get(name) or suggest(spelled, known, usual)
            message = f"the function '{spelled}' is not supported"
            raise Fault.unsupported(message, call.function.span, remedy)
        forms = self.functions[name]
        record = next((form for form in forms if len(call.args) in form.counts), forms[-1])
        if len(call.args) in record.counts and "array" in record.parameters:
            return arrays.reduction(self, record, call)
        args = [self._argument(record, at, arg) for at, arg in enumerate(call.args)]
        if name == "lookuparea" and args[1:] and not self._extrapolates(call.args[0]):
            args[1:] = [self.apply(functions.WITHIN, call, args[0], end) for end in args[1:]]
        result = self.apply(record, call, *args)
        if dict(zip(record.parameters, args, strict=False)).get("every", OMITTED) is not OMITTED:
            return self.apply(functions.SAMPLED, call, result, args[-1])
        return result

    def apply(self, record: Foreign, call: Call, *args: Expr) -> Expr:
        return self.names.apply(record, call.span, *args)

    def _argument(self, record: Foreign, at: int, arg: Expr) -> Expr:
        parameter = record.parameters[at] if at < len(record.parameters) else ""
        unset = isinstance(arg, Name) and key(arg.name) == "nan"
        if arg is OMITTED and at < record.counts[0]:
            message = f"{record.name} needs its argument '{parameter}'"
            raise Fault.arguments(message, self.entity.node.span, f"Write {record.signature}.")
        if unset and parameter in ("seed", "low", "high", "every"):
            return OMITTED
        if parameter == "conveyor":
            return containers.conveyor(self, arg, record.name)
        if parameter != "table":
            return self.value(arg)
        if table := self.graph(arg):
            return table
        message = f"{record.name} needs a graphical function"
        raise Fault.arguments(message, arg.span, "Name a variable that has one.")


def _unqualified(name: str) -> str:
    namespace, _, rest = key(name).partition(".")
    return rest if rest and namespace in NAMESPACES else key(name)
