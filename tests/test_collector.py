import subprocess
import sys

PRELUDE = """
import gc, weakref
from sdcore.support import collector
class Cycle:
    def __init__(self):
        self.own, self.parts = self, [[] for _ in range(3 * collector.MANY)]
"""


def passes(script):
    return subprocess.run([sys.executable, "-c", PRELUDE + script]).returncode == 0


def test_what_is_made_in_a_pause_is_not_scanned_after_it():
    assert passes("""
with collector.paused():
    kept = Cycle()
assert gc.isenabled() and not any(part is kept for part in gc.get_objects(0) + gc.get_objects(1))
""")


def test_garbage_does_not_pile_up():
    assert passes("""
made, most = [], 0
for _ in range(10 * collector.MOST_SPARED):
    with collector.paused():
        made.append(weakref.ref(Cycle()))
        if len(made) % 2:
            kept = made[-1]()
    most = max(most, sum(each() is not None for each in made))
assert most < 5 * collector.MOST_SPARED, most
""")


def test_a_program_keeps_its_own_settings():
    assert passes("""
gc.freeze()
with collector.paused():
    kept = Cycle()
assert gc.get_freeze_count() > collector.PYTHONS_OWN
gc.disable()
with collector.paused():
    pass
assert not gc.isenabled()
""")
