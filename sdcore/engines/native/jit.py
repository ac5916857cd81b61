"""LLVM text to callable machine code, by way of the cache on disk."""

import ctypes
import os
import threading
import weakref
from functools import cache
from queue import SimpleQueue
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from sdcore.engines.native.layout import ENTRY
from sdcore.support import cache as disk
from sdcore.support import shelves

_lock = threading.Lock()  # for LLVM's global context
_spent: list[Any] = []  # engines, which a finaliser could free only by waiting for a compile

# LLVM would take these from the obsolete msvcrt.dll, where Python takes them from ucrtbase.dll.
_MATHS = "exp log pow fmod sin cos tan asin acos atan sinh cosh tanh lgamma erfc"
if os.name == "nt":
    for _name in _MATHS.split():
        llvm.add_symbol(_name, ctypes.cast(ctypes.cdll.ucrtbase[_name], ctypes.c_void_p).value)


@cache
def host() -> tuple[str, str, str]:
    """The triple, processor and features. SDCORE_CPU_FEATURES adds to the last: `-avx512f`."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = [llvm.get_host_cpu_features().flatten(), os.environ.get("SDCORE_CPU_FEATURES")]
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), ",".join(filter(None, features))


def vector_lanes() -> int:
    """Runs that go together: 8 with AVX-512, and else 4, even where that takes two registers."""
    features = host()[2].split(",")
    return 8 if "+avx512f" in features and "-avx512f" not in features else 4


def _machine(tuned: bool, triple: str, cpu: str, features: str) -> Any:
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(cpu, features, opt=2 if tuned else 0, jit=True)


def compile_for(text: str, tuned: bool, triple: str, cpu: str, features: str) -> bytes:
    with _lock:
        module = llvm.parse_assembly(text, llvm.create_context())
        module.triple = triple
        return bytes(_machine(tuned, triple, cpu, features).emit_object(module))


def _interruptibly(text: str, tuned: bool) -> bytes:
    """Compile off the main thread, since Ctrl-C cannot reach one that is inside LLVM."""
    if threading.current_thread() is not threading.main_thread():
        return compile_for(text, tuned, *host())
    outcome: SimpleQueue[bytes | Exception] = SimpleQueue()

    def work() -> None:
        try:
            outcome.put(compile_for(text, tuned, *host()))
        except Exception as error:
            outcome.put(error)

    threading.Thread(target=work, daemon=True).start()
    shelves.catch_up()
    if isinstance(code := outcome.get(), Exception):
        raise code
    return code


def compiled(text: str, tuned: bool) -> bytes:
    """An edit that leaves the text as it was needs no new code."""
    identity = (llvmlite.__version__, *host(), str(tuned), text)
    return disk.remembered(identity, lambda: _interruptibly(text, tuned))


class Code:
    """Loaded machine code. `call` takes a frame's address, and releases the interpreter's lock."""

    def __init__(self, *objects: bytes) -> None:
        with _lock:
            while _spent:
                _spent.pop().close()
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(False, *host()))
            weakref.finalize(self, _spent.append, engine).atexit = False
            for content in objects:
                engine.add_object_file(llvm.ObjectFileRef.from_data(content))
            engine.finalize_object()
            self.address = engine.get_function_address(ENTRY)
        self.call = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self.address)
