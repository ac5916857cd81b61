"""Writes LLVM's text form from Python arithmetic. It is several times faster than `llvmlite.ir`."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

FLOAT = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
INTEGER = {"+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "^": "xor"}
INTEGER |= {">>": "lshr", "<<": "shl"}
NEUTRAL = {"+": 0, "*": 1}
# Without the first, LLVM splits 512-bit vectors in two on some processors. Scheduling for a
# particular processor takes up to a third of a compile, and makes the code at most 3% faster.
ATTRIBUTES = '"min-legal-vector-width"="512" "tune-cpu"="generic" nounwind'
COMPARISONS = {
    "<": ("olt", "slt"),
    "<=": ("ole", "sle"),
    ">": ("ogt", "sgt"),
    ">=": ("oge", "sge"),
    "==": ("oeq", "eq"),
    "!=": ("une", "ne"),
    "!<": ("uge", "sge"),  # true of NaN too
    "!>=": ("ult", "slt"),
}


def _operator(symbol: str, swap: bool = False) -> Callable[[Value, Any], Value]:
    if swap:
        return lambda self, other: self.function.binary(symbol, other, self)
    return lambda self, other: self.function.binary(symbol, self, other)


class Value:
    """A register that holds a double, an i64, an i1 or a ptr: in every lane, if it is `wide`."""

    __slots__ = ("function", "kind", "name", "type", "wide", "width")

    def __init__(self, function: Function, name: str, kind: str, wide: bool = False) -> None:
        self.function, self.name, self.kind, self.wide = function, name, kind, wide
        self.width = function.module.lanes if wide else 1
        self.type = f"<{self.width} x {kind}>" if wide else kind

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    __add__, __radd__ = _operator("+"), _operator("+", swap=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", swap=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", swap=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", swap=True)
    __and__, __or__, __xor__ = _operator("&"), _operator("|"), _operator("^")
    __rshift__, __lshift__ = _operator(">>"), _operator("<<")
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))

    def __neg__(self) -> Value:
        return self.function.emit(f"fneg {self}", self.kind, self.wide)

    def __invert__(self) -> Value:
        return self ^ 1

    def cast(self, instruction: str, kind: str) -> Value:
        result = self.function.fresh(kind, self.wide)
        self.function.lines.append(f"{result.name} = {instruction} {self} to {result.type}")
        return result

    def lane(self, number: Any) -> Value:
        if not self.wide:
            return self
        at = self.function.coerce(number, "i64")
        return self.function.emit(f"extractelement {self}, {at}", self.kind)


class Module:
    def __init__(self, lanes: int, fused: bool = True, vector: int = 1) -> None:
        """A `fused` target multiplies and adds with one rounding. A register holds a `vector`."""
        self.lanes, self.fused, self.vector = lanes, fused, vector
        self.functions: dict[str, Function] = {}
        self.declarations: dict[str, str] = {}
        self.enlisted: list[str] = []

    def __str__(self) -> str:
        weights = '!0 = !{!"branch_weights", i32 1, i32 1000}'
        parts = [*self.declarations.values(), *map(str, self.functions.values()), weights]
        if table := self.enlisted:
            parts.append(f"@enlisted = internal constant [{len(table)} x ptr] [{', '.join(table)}]")
        return "\n".join(parts)

    def enlist(self, function: Function) -> None:
        """Make it the next that can be called by number. It may be another module's."""
        self.enlisted.append(f"ptr @{function.name}")
        if function.module is not self:
            function.linkage = "external"
            self.declarations[function.name] = f"declare {function.signature}"

    def once(self, name: str, define: Callable[..., Any], *args: Value) -> Function:
        """A function of parameters like `args`, written by `define` the first time it is needed."""
        name += "".join(f".{arg.width}" for arg in args)
        if name not in self.functions:
            function = Function(self, name, [(arg.kind, arg.wide) for arg in args])
            function.finish(define(*function.parameters))
        return self.functions[name]


class Function:
    def __init__(self, module: Module, name: str, kinds: Sequence[tuple[str, bool]]) -> None:
        self.module, self.name = module, name
        self.entry: list[str] = []  # lines that come before all others
        self.lines: list[str] = []
        self.mark = "%"
        self.block = "entry"
        self.count = 0
        self.parameters = [self.fresh(*kind) for kind in kinds]
        self.result: Value | None = None
        self.linkage = "internal"
        module.functions[name] = self

    def __str__(self) -> str:
        head = f"define {self.linkage} {self.signature} {ATTRIBUTES} {{"
        return "\n".join([head, "entry:", *self.entry, *self.lines, "}"])

    @property
    def signature(self) -> str:
        parameters = ", ".join(
            f"ptr noalias {p.name}" if p.kind == "ptr" else str(p) for p in self.parameters
        )
        return f"{self.result.type if self.result else 'void'} @{self.name}({parameters})"

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """Write lines whose values any other can use. They are out of order, so they have names."""
        before = self.lines, self.mark
        self.lines, self.mark = self.entry, "%e"
        yield
        self.lines, self.mark = before

    def finish(self, result: Value | None = None) -> None:
        self.result = result
        self.lines.append(f"ret {result or 'void'}")

    def fresh(self, kind: str, wide: bool = False) -> Value:
        """LLVM reads numbers faster than names, but they must be defined in rising order."""
        self.count += 1
        return Value(self, f"{self.mark}{self.count}", kind, wide)

    def emit(self, instruction: str, kind: str, wide: bool = False) -> Value:
        result = self.fresh(kind, wide)
        self.lines.append(f"{result.name} = {instruction}")
        return result

    def coerce(self, value: Any, kind: str = "double", wide: bool = False) -> Value:
        """A Python number or a value as an operand, repeated in every lane if need be."""
        if not isinstance(value, Value):
            if kind == "double":
                text = "0x" + struct.pack(">d", value).hex()
            else:
                text = str((int(value) + 2**63) % 2**64 - 2**63)
            return Value(self, f"splat ({kind} {text})" if wide else text, kind, wide)
        if value.wide or not wide:
            return value
        vector = f"<{self.module.lanes} x {value.kind}>"
        first = self.emit(f"insertelement {vector} poison, {value}, i64 0", value.kind, True)
        zeros = f"<{self.module.lanes} x i32> zeroinitializer"
        return self.emit(f"shufflevector {first}, {vector} poison, {zeros}", value.kind, True)

    def alike(self, *values: Any, wide: bool = False) -> list[Value]:
        kind = "double"
        for value in values:
            if isinstance(value, Value):
                kind, wide = value.kind, wide or value.wide
        return [self.coerce(value, kind, wide) for value in values]

    def binary(self, symbol: str, left: Any, right: Any) -> Value:
        if (
            type(right) is int
            and right == NEUTRAL.get(symbol)
            and isinstance(left, Value)
            and left.kind == "i64"
        ):
            return left
        a, b = self.alike(left, right)
        real = a.kind == "double"
        if symbol in COMPARISONS:
            test = f"{'fcmp' if real else 'icmp'} {COMPARISONS[symbol][not real]}"
            return self.emit(f"{test} {a}, {b.name}", "i1", a.wide)
        return self.emit(f"{(FLOAT if real else INTEGER)[symbol]} {a}, {b.name}", a.kind, a.wide)

    def select(self, condition: Value, chosen: Any, otherwise: Any) -> Value:
        a, b = self.alike(chosen, otherwise, wide=condition.wide)
        return self.emit(f"select {condition}, {a}, {b}", a.kind, a.wide)

    def external(self, name: str, *args: Value) -> Value:
        """Call a function from outside, whose result is like its first argument."""
        first = args[0]
        types = ", ".join(arg.type for arg in args)
        self.module.declarations[name] = f"declare {first.type} @{name}({types}) nounwind"
        return self.emit(
            f"call {first.type} @{name}({', '.join(map(str, args))})", first.kind, first.wide
        )

    def intrinsic(self, name: str, *values: Any) -> Value:
        args = self.alike(*values)
        suffix = f"v{self.module.lanes}f64" if args[0].wide else "f64"
        return self.external(f"llvm.{name}.{suffix}", *args)

    def call(self, function: Function, *args: Value) -> Any:
        text = f"@{function.name}({', '.join(map(str, args))})"
        if result := function.result:
            return self.emit(f"call {result.type} {text}", result.kind, result.wide)
        self.lines.append(f"call void {text}")
        return None

    def call_enlisted(self, number: Value, kind: str, *args: Value) -> Value:
        function = self.load(Value(self, "@enlisted", "ptr"), number, "ptr")
        return self.emit(f"call {kind} {function.name}({', '.join(map(str, args))})", kind)

    def offset(self, pointer: Value, doubles: Any) -> Value:
        if not (at := doubles.name if isinstance(doubles, Value) else int(doubles)):
            return pointer
        return self.emit(f"getelementptr inbounds double, ptr {pointer.name}, i64 {at}", "ptr")

    def load(self, pointer: Value, at: Any, kind: str = "double", wide: bool = False) -> Value:
        """Neighbouring cells if it is `wide`, or a cell for each lane if `at` is."""
        if isinstance(at, Value) and at.wide:
            return self.by_lane(True, lambda lane: self.load(pointer, at.lane(lane), kind))
        address = self.offset(pointer, at)
        result = self.fresh(kind, wide)
        self.lines.append(f"{result.name} = load {result.type}, {address}, align 8")
        return result

    def records(self, pointer: Value, at: Value, size: int) -> list[Value]:
        """The fields of a record for each lane."""
        starts = [self.offset(pointer, at.lane(lane)) for lane in range(at.width)]
        return [self.join([self.load(start, field) for start in starts]) for field in range(size)]

    def store(self, value: Value, pointer: Value, at: Any) -> None:
        self.lines.append(f"store {value}, {self.offset(pointer, at)}, align 8")

    def by_lane(self, wide: bool, compute: Callable[[int], Value]) -> Value:
        return self.join([compute(lane) for lane in range(self.module.lanes if wide else 1)])

    def join(self, lanes: Sequence[Value]) -> Value:
        if len(lanes) == 1:
            return lanes[0]
        vector = Value(self, "poison", lanes[0].kind, True)
        for lane, value in enumerate(lanes):
            vector = self.emit(f"insertelement {vector}, {value}, i64 {lane}", value.kind, True)
        return vector

    def bits(self, mask: Value) -> Value:
        """One bit for each lane that is true."""
        if mask.wide:
            lanes = self.module.lanes
            mask = self.emit(f"bitcast {mask} to i{lanes}", f"i{lanes}")
        return mask.cast("zext", "i64")

    def mask(self, bits: Value) -> Value:
        """The converse of `bits`."""
        lanes = self.module.lanes
        narrow = bits.cast("trunc", f"i{lanes}")
        return self.emit(f"bitcast {narrow} to <{lanes} x i1>", "i1", wide=True)

    def any(self, mask: Value) -> Value:
        return self.binary("!=", self.bits(mask), 0) if mask.wide else mask

    def label(self) -> str:
        self.count += 1
        return f"b{self.count}"

    def enter(self, block: str) -> None:
        self.lines.append(f"{block}:")
        self.block = block

    def branch(
        self,
        condition: Value,
        chosen: Callable[[], Any],
        otherwise: Callable[[], Any] = lambda: None,
        rare: bool = False,
    ) -> Any:
        """Run one of two pieces of code. Both give nothing, a value, or a list of values."""
        blocks, end = (self.label(), self.label()), self.label()
        hint = ", !prof !0" if rare else ""
        self.lines.append(f"br {condition}, label %{blocks[0]}, label %{blocks[1]}{hint}")
        results, sources = [], []
        for block, code in zip(blocks, (chosen, otherwise), strict=True):
            self.enter(block)
            results.append(code())
            sources.append(self.block)
            self.lines.append(f"br label %{end}")
        self.enter(end)

        def either(a: Value, b: Value) -> Value:
            pairs = f"[{a.name}, %{sources[0]}], [{b.name}, %{sources[1]}]"
            return self.emit(f"phi {a.type} {pairs}", a.kind, a.wide)

        if isinstance(results[0], Value):
            return either(*results)
        return results[0] and list(map(either, *results))

    def repeat(
        self, start: Sequence[Value], body: Callable[..., Sequence[Value]]
    ) -> Sequence[Value]:
        """A loop that runs at least once. `body` gives whether to go on, then the next values."""
        before, head, end = self.block, self.label(), self.label()
        self.lines.append(f"br label %{head}")
        self.enter(head)
        at = len(self.lines)
        self.lines += [""] * len(start)
        current = [self.fresh(value.kind, value.wide) for value in start]
        again, *following = body(*current)
        for line, (phi, old, new) in enumerate(zip(current, start, following, strict=True), at):
            sources = f"[{old.name}, %{before}], [{new.name}, %{self.block}]"
            self.lines[line] = f"{phi.name} = phi {phi.type} {sources}"
        self.lines.append(f"br {again}, label %{head}, label %{end}")
        self.enter(end)
        return following
