"""Pages of a diagram as the sketch section of an `.mdl` file."""

from collections.abc import Callable, Sequence
from statistics import median_high

from sdcore.sketch import FONT_SIZE, Link, Point, Shape, nearest_stretch, runs_upright
from sdcore.translators.vensim.sketch import SIDES
from sdcore.translators.writers.diagram import Plumbing, WrittenPage, side

HEAD = r"""\\\---/// Sketch information - do not modify anything except names
V300  Do not put anything below this section - it will be ignored
*{title}
$192-192-192,0,Arial|{points}||0-0-0|0-0-0|0-0-255|-1--1--1|-1--1--1|96,96,100,0
"""
END = "///---\\\\\\\n:L\x7f<%^E!@\n"
POINTS_PER_PIXEL = 72 / 96 / 0.95
POSITIONS = {direction: number for number, direction in SIDES.items()}
SHADOW = "8,2,0,3,-1,0,0,0,128-128-128,0-0-0,|{points}||128-128-128"
TO_SINK, TO_SOURCE = 4, 100


def words(text: str) -> str:
    """Free text, without the marks that end a field or begin the sketch."""
    return " ".join(text.replace("~", "-").replace("|", "/").replace("\\", "/").split())


def write(pages: Sequence[WrittenPage], spell: Callable[[str], str]) -> str:
    """There is always a view, since the settings are only read after one."""
    views = [_View(page, spell).text() for page in pages]
    return "\n" + ("".join(views) or HEAD.format(title="View 1", points=12)) + END


class _View:
    def __init__(self, page: WrittenPage, spell: Callable[[str], str]) -> None:
        self.page, self.spell = page, spell
        self.origin = page.bounds.centre - page.bounds.half
        sizes = [shape.label.size for shape in page.shapes] or [FONT_SIZE]
        self.points = round(median_high(sizes) * POINTS_PER_PIXEL)
        self.lines: list[str] = []
        self.numbers: dict[Shape, int] = {}

    def text(self) -> str:
        for shape in self.page.shapes:
            if shape.kind != "valve":
                self.variable(shape)
        for pipe in self.page.pipes:
            self.flow(pipe)
        for link in self.page.links:
            self.arrow(link)
        for note in self.page.notes:
            place = self.place(note.centre + note.offset, note.label.half + (6 + 2j))
            self.add(12, f"0,{place},8,7,0,0,-1,0,0,0\n{words(' '.join(note.label.lines))}")
        head = HEAD.format(title=words(self.page.title) or "View", points=self.points)
        return head + "".join(self.lines)

    def add(self, kind: int, fields: str) -> int:
        self.lines.append(f"{kind},{len(self.lines) + 1},{fields}\n")
        return len(self.lines)

    def at(self, point: Point) -> str:
        return _pair(point - self.origin)

    def place(self, centre: Point, half: Point) -> str:
        return f"{self.at(centre)},{_pair(half)}"

    def word(self, shape: Shape, centre: Point, half: Point, style: str) -> None:
        fields = f"{self.spell(shape.name)},{self.place(centre, half)},{style}"
        self.numbers[shape] = self.add(10, fields)

    def variable(self, shape: Shape) -> None:
        if shape.kind == "stock":
            style = f"3,3,0,0,{POSITIONS.get(side(shape), 0)},0,0,0"
            self.word(shape, shape.centre, shape.half, style)
        elif shape.shadow:  # Vensim puts it between angle brackets
            style = SHADOW.format(points=self.points)
            self.word(shape, shape.centre, shape.label.half + (10 + 2j), style)
        else:
            self.word(shape, shape.centre, shape.label.half + (3 + 2j), "8,3,0,0,0,0,0,0")

    def flow(self, pipe: Plumbing) -> None:
        """Two arrows from a valve, then the valve, and then its name."""
        tap = pipe.valve
        for end in (pipe.source, pipe.sink):
            if end.kind == "cloud":
                cloud = f"48,{self.place(end.centre, 10 + 8j)},0,3,0,0,-1,0,0,0"
                self.numbers[end] = self.add(12, cloud)
        points, number = pipe.points, len(self.lines) + 3
        cut = nearest_stretch(points, tap.centre)
        halves = (pipe.sink, TO_SINK, points[cut:]), (pipe.source, TO_SOURCE, points[cut - 1 :: -1])
        for end, form, path in halves:
            path = [point for point in path if point != tap.centre] or [end.centre]
            marks = path if len(path) > 1 else [(tap.centre + path[0]) / 2]
            listed = "".join(f"({self.at(point)})|" for point in marks)
            style = f"{form},0,0,22,0,0,0,-1--1--1,,{len(marks)}|{listed}"
            self.add(1, f"{number},{self.numbers[end]},{style}")
        half, form = (8 + 6j, 33) if runs_upright(points, tap.centre) else (6 + 8j, 34)
        position = POSITIONS.get(side(tap), 1)
        self.add(11, f"48,{self.place(tap.centre, half)},{form},3,0,0,{position},0,0,0")
        self.word(tap, tap.centre + tap.offset, tap.label.half + (3 + 2j), "40,3,0,0,-1,0,0,0")

    def arrow(self, link: Link) -> None:
        source, target = link.source, link.target
        via = (source.centre + target.centre) / 2 if link.via is None else link.via
        mark = ord(link.mark) if len(link.mark) == 1 else 0
        style = f"{int(link.via is not None)},0,{mark},0,0,{64 + link.delayed},0,-1--1--1,"
        self.add(1, f"{self.end(source, via)},{self.end(target, via)},{style},1|({self.at(via)})|")

    def end(self, shape: Shape, via: Point) -> int:
        """An arrow meets a flow at its valve or at its name, whichever is nearer."""
        nearer = abs(via - shape.centre) < abs(via - shape.centre - shape.offset)
        return self.numbers[shape] - (shape.kind == "valve" and nearer)


def _pair(point: Point) -> str:
    return f"{round(point.real)},{round(point.imag)}"
