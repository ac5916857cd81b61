"""The lines of a scenario that have no sound meaning."""

from sdcore import ir
from sdcore.compiler.scenarios.layers import is_curve
from sdcore.errors import Fault
from sdcore.ir.flat import Flat
from sdcore.syntax import tree
from sdcore.syntax.tree import key


def before(flat: Flat, variable: ir.Variable, change: tree.Change) -> None:
    """What can be told from the model as it stands."""
    item, name, span = variable.declaration, variable.name, change.target.span
    assert item
    if change.start or change.until:
        _check_schedule(flat, variable, change)
    member = key(item.name) != key(name)
    local = any(flat.dimensions.get(key(d.name)) is not d for d in variable.dims)
    curve = is_curve(flat, variable)
    if member and (curve or local or len(set(variable.dims)) < len(variable.dims)):
        what = "is a table" if curve else "has a dimension"
        message = f"'{name}' {what} of its component's own, so a scenario can only replace it"
        raise Fault.unsupported(message, span, "Pass it to the component as an argument.")


def _check_schedule(flat: Flat, variable: ir.Variable, change: tree.Change) -> None:
    name, span = variable.name, change.target.span
    if variable.is_state:
        message = f"a schedule could make '{name}' jump once, or hold it at that value"
        remedy = "Schedule one of its flows. Without a schedule, the line sets its initial value."
        raise Fault.usage(message, span, remedy)
    if reason := flat.why_fixed(variable):
        message = f"'{name}' {reason}, which a schedule cannot change"
        raise Fault.usage(message, span, "Leave out `from` and `until`.")
    if variable not in flat.felt and not is_curve(flat, variable):
        message = f"'{name}' is read only as the run starts, so a later change would do nothing"
        raise Fault.usage(message, span, "Leave out `from` and `until`, or schedule a flow.")


def after(changed: Flat) -> None:
    """A change must reach all that reads its variable."""
    for equation in changed.equations:
        for node in equation.reads:
            if isinstance(node, ir.Lookup) and node.variable in changed.heirs:
                reader = (equation.variable.owner or equation.variable).name
                message = (
                    f"'{reader}' uses the points of '{node.variable.name}' as a whole, so a "
                    "scenario can only give it new ones for the whole run"
                )
                raise Fault.unsupported(message, equation.span, f"Change '{reader}' instead.")
