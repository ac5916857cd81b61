"""LLVM's object file as a WebAssembly module. It has one unit, and so needs no linker."""

from collections.abc import Iterator, Sequence

HEADER = b"\0asm\1\0\0\0"
CUSTOM, IMPORTS, FUNCTIONS, EXPORTS, DATA = 0, 2, 3, 7, 11
FUNCTION = 0  # a kind of import and export


def finished(unit: bytes, exports: Sequence[str]) -> bytes:
    """`exports` name the unit's last functions."""
    sections = {kind: body for kind, body in _sections(unit) if kind != CUSTOM}
    assert DATA not in sections
    count = _imported_functions(sections[IMPORTS]) + _read(sections[FUNCTIONS], 0)[0]
    numbered = enumerate(exports, count - len(exports))
    entries = (_sized(name.encode()) + bytes([FUNCTION]) + _number(at) for at, name in numbered)
    sections[EXPORTS] = _number(len(exports)) + b"".join(entries)
    return HEADER + b"".join(bytes([kind]) + _sized(sections[kind]) for kind in sorted(sections))


def _sections(unit: bytes) -> Iterator[tuple[int, bytes]]:
    at = len(HEADER)
    while at < len(unit):
        size, start = _read(unit, at + 1)
        yield unit[at], unit[start : start + size]
        at = start + size


def _imported_functions(imports: bytes) -> int:
    count, at = _read(imports, 0)
    functions = 0
    for _ in range(count):
        for _name in range(2):
            size, at = _read(imports, at)
            at += size
        kind, at = imports[at], at + 1
        functions += kind == FUNCTION
        # A function has a type. Memory has flags and a size, and the stack pointer two bytes.
        for _field in range(1 if kind == FUNCTION else 2):
            at = _read(imports, at)[1]
    return functions


def _read(content: bytes, at: int) -> tuple[int, int]:
    """A number in LEB128, and where it ends."""
    end = next(end for end in range(at, len(content)) if content[end] < 0x80) + 1
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(content[at:end])), end


def _number(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _number(value >> 7)


def _sized(content: bytes) -> bytes:
    return _number(len(content)) + content
