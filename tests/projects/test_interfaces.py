"""Whether a release has a name, as far as its files tell."""

import pytest

from tests.projects import packages
from wslcuda.solve.joint import interfaces
from wslcuda.solve.joint.interfaces import Name

MANY = "".join(f"from .model{number} import *\n" for number in range(20))
CLASSES = """
class Base:
    steps: int = 1
    def run(self, fast): self.done = True
class Child(Base):
    depth: int = 2
class Closed(Base):
    def __init__(self, size): pass
"""
FILES = {
    "p/__init__.py": "from .inner import *\nfrom .classes import Child as Renamed",
    "p/inner.py": "def f(a, *, b, **more): pass",
    "p/classes.py": CLASSES,
    "p/compiled.cpython-311-x86_64-linux-gnu.so": "",
    "p/compiled.pyi": "def typed(): ...",
    "p/made.py": "for name in 'ab': globals()[name] = 1",
    "p/forward.py": "def __getattr__(name): return getattr(other, name)",
    "p/late.py": "def __getattr__(name):\n if name == 'x': return 1\n raise AttributeError(name)",
    "p/lazy/__init__.py": f"TABLE = {[f'n{at}' for at in range(60)]}\n__getattr__ = attach(TABLE)",
    "p/stubbed/__init__.py": "__getattr__ = lazy.attach_stub(__name__, __file__)",
    "p/stubbed/__init__.pyi": "from ._io import imread",
    "p/aliased/__init__.py": "sys.modules['p.aliased.moves'] = Moves()",
    "p/models/__init__.py": MANY + "from .clip import *",
    "p/models/clip.py": "class CLIPModel: pass",
    "p/foreign.py": "from numpy import *",
}


@pytest.fixture(scope="module", params=[{}, {"setup.py": "raise SystemExit"}], ids=["whl", "tar"])
def ask(request, tmp_path_factory):
    releases = {("p", "1", "2020"): FILES | request.param}
    with packages.serve(tmp_path_factory.mktemp("index"), releases) as index:
        url = index.find_release("p", "1").url
        yield lambda *name: interfaces.has(index, url, Name(*name))


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        (("p", "f"), True),
        (("p", "gone"), False),
        (("p", "inner.gone"), False),
        (("p.gone.deeper",), False),
        (("p.late", "gone"), False),
        (("p.lazy", "n7"), True),
        (("p.lazy", "gone"), False),
        (("p.models", "CLIPModel"), True),
        # No bound may follow from these: Python may well find the name.
        (("p.made", "a"), None),
        (("p.late", "x"), None),
        (("p.forward", "any"), None),
        (("p.aliased.moves",), None),
        (("p.models", "Other"), None),
        (("p.foreign", "array"), None),
        (("another",), None),
        (("p", "f", "b"), True),
        (("p", "f", "c"), False),
        (("p", "Renamed", "depth"), True),
        (("p", "Renamed", "steps"), True),
        (("p", "Renamed.run", "fast"), True),
        (("p.classes", "Closed", "steps"), False),
        (("p", "Renamed", "", "done"), True),
        (("p", "Renamed", "", "gone"), False),
    ],
)
def test_what_the_files_tell(ask, name, answer):
    assert ask(*name) is answer


@pytest.mark.parametrize("ask", [{}], indirect=True)
def test_a_stub_tells_of_a_compiled_or_a_lazy_module_but_only_what_is_there(ask):
    asked = [("p.compiled", "typed"), ("p.stubbed", "imread"), ("p.compiled", "untyped")]
    assert [ask(*name) for name in asked] == [True, True, None]
