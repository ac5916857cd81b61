"""A whole program as an LLVM module, whose one entry point takes a frame."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from sdcore import ir
from sdcore.engines.native.assembler import Function, Module, Value
from sdcore.engines.native.expressions import Shared, Stores
from sdcore.engines.native.layout import ENTRY, Layout, Slot
from sdcore.engines.native.routines import Routines
from sdcore.engines.native.statements import PART_LINES, Body
from sdcore.engines.storage import CACHE_LINE
from sdcore.ir import Statement
from sdcore.ir.program import Input, Program
from sdcore.support import limits

PART_INPUTS = 200


class Assembly(NamedTuple):
    text: str
    busiest: str  # a module of the routines that are tuned even if the rest is not
    layout: Layout


@limits.compiling()
def assemble(
    program: Program,
    lanes: int,
    tuned: bool,
    fused: bool = True,
    vector: int = 1,
    steps: float | None = None,
) -> Assembly:
    """Code for so many `lanes` of runs. What they share may take a `vector` of elements.

    Given the `steps` to expect, equations of one form share a routine where that pays.
    """
    module = Module(lanes, fused, vector)
    busiest = module if tuned else Module(lanes, fused, vector)
    layout, stores = Layout(program, lanes), Stores(program.state)
    once = stepped = Shared(program, layout, stores, tuned)
    if steps is not None:
        routines = Routines(once, module, busiest, steps)
        once = once._replace(called=routines.outside, call=routines.call)
        stepped, layout.tuned_cost = once._replace(called=routines.stepped), routines.tuned_cost

    def parts(shared: Shared, *phases: tuple[str, Sequence[Statement]]) -> Iterator[Function]:
        body = Body(module, shared)
        for guard, statements in phases:
            pending = list(reversed(statements))
            while pending:
                if len(body.code.lines) > PART_LINES:
                    body.code.finish()
                    yield body.code
                    body = Body(module, shared)
                _fill(body, guard, pending)
        body.code.finish()
        yield body.code

    inputs = [
        _copy_inputs(Body(module, once), program.inputs[at:][:PART_INPUTS])
        for at in range(0, len(program.inputs), PART_INPUTS)
    ]
    guarded = ("", program.evaluate), ("saving", program.save), ("going on", program.advance)
    step = [*parts(stepped, *guarded)]
    initial, finish = ([*parts(once, ("", phase))] for phase in (program.initial, program.finish))
    setup = [*parts(once, *_setting_up(program) if lanes > 1 else [("", program.setup)])]
    _entry(module, program, layout, inputs, initial, setup, step, finish)
    stores.strike_unread()
    return Assembly(str(module), str(busiest) if busiest.functions and not tuned else "", layout)


def _setting_up(program: Program) -> list[tuple[str, Sequence[Statement]]]:
    """What all runs share, and nothing else sets, is left from the first block for the others."""
    writers = Counter(equation.variable for equation in program.equations)
    writers.subtract(equation.variable for equation in ir.equations(program.setup))

    def guard(statement: Statement) -> str:
        written = (equation.variable for equation in ir.equations([statement]))
        return "" if any(v in program.varying or writers[v] for v in written) else "first block"

    return [(name, list(group)) for name, group in groupby(program.setup, guard)]


def _fill(body: Body, guard: str, pending: list[Statement]) -> None:
    """Write statements until the part is full."""
    code, written = body.code, list[Statement]()

    def write() -> None:
        written.extend(body.fill(pending, PART_LINES))

    if not guard:
        write()
        return
    if guard == "saving":
        test = code.emit(f"icmp ne {body.row}, null", "i1")
    elif guard == "first block":
        test = body.run <= code.load(body.frame, Slot.FIRST_RUN, "i64")
    else:
        test = ~body.last
    code.branch(test, write)
    body.forget(equation.variable for equation in ir.equations(written))
    body.slots.clear()


def _copy_inputs(body: Body, inputs: Sequence[Input]) -> Function:
    code, layout, loops = body.code, body.layout, body.loops

    def copy(given: Input, index: ir.Index, _: None) -> None:
        source = body.field(Slot.PER_RUN if given.per_run else Slot.FIXED)
        at, width = loops.offset(index, 1, given.start), layout.width(given.variable)
        at = body.field(Slot.STRIDE, "i64") * at + body.run if given.per_run else at
        value = code.load(source, at, wide=width > 1)
        loops.store(value, body.work, index, width, layout.offsets[given.variable])

    for given in inputs:
        axis = ir.Axis(given.variable.size)
        loops.over([axis], axis.size, partial(copy, given, ir.Index.dense([axis])))
    code.finish()
    return code


def _entry(module: Module, program: Program, layout: Layout, *phases: Sequence[Function]) -> None:
    inputs, initial, setup, evaluate, finish = phases
    code = Function(module, ENTRY, [("ptr", False)])
    code.linkage = "external"
    (frame,) = code.parameters
    work, saves, series = (code.load(frame, s, "ptr") for s in (Slot.WORK, Slot.SAVES, Slot.SERIES))
    stride, first_run, end_run, first, last, first_row, fresh = (
        code.load(frame, slot, "i64") for slot in range(Slot.STRIDE, Slot.RINGS)
    )
    streams, staged = layout.streams and program.row.size, code.offset(work, layout.staged)
    streaming = code.load(frame, Slot.STREAMING, "i64") > 0
    nowhere, never = Value(code, "null", "ptr"), code.coerce(0, "i1")

    def block(run: Value) -> tuple[Value, Value]:
        def call(parts: Sequence[Function], *step: Any) -> None:
            for part in parts:
                code.call(part, work, frame, run, *(step or (first, nowhere, never)))

        def step(number: Value, row: Value) -> tuple[Value, Value, Value]:
            due = code.binary("==", code.load(saves, row, "i64"), number)
            target = address = code.offset(series, row * stride * program.row.size + run)
            if streams:
                target = code.select(streaming, staged, address)
            call(evaluate, number, code.select(due, target, nowhere), number >= last)
            if streams:
                code.branch(
                    due & streaming, lambda: _stream(staged, address, stride, program.row.size)
                )
            return number < last, number + 1, row + due.cast("zext", "i64")

        call(inputs)
        code.branch(fresh > 0, lambda: call(initial))
        call(setup)
        code.repeat([first, first_row], step)
        call(finish, last, nowhere, never)
        following = run + module.lanes
        return following < end_run, following

    code.repeat([first_run], block)
    if streams:
        code.lines.append("fence seq_cst")  # such stores are not ordered with others
    code.finish()


def _stream(staged: Value, row: Value, stride: Value, columns: int) -> None:
    """Write a block's part of a row without first reading the memory that it replaces."""
    code = row.function

    def copy(column: Value) -> tuple[Value, Value]:
        value = code.load(staged, column * code.module.lanes, wide=True)
        target = code.offset(row, column * stride)
        code.lines.append(f"store {value}, {target}, align {CACHE_LINE}, !nontemporal !{{i32 1}}")
        return column + 1 < columns, column + 1

    code.repeat([code.coerce(0, "i64")], copy)
