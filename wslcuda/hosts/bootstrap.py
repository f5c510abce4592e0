"""Write the script that imports the target code in a host's Python, and starts `rpc.server`."""

import base64
import json
import sys
import zlib
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from wslcuda.collection import TARGET_CODE
from wslcuda.target.base import background

if TYPE_CHECKING:
    from wslcuda.target.rpc.server import Request

_REQUIRE_VERSION = """\
if sys.version_info < (3, 6):
    sys.exit("wslcuda needs Python 3.6 or later on a host; this is " + sys.version.split()[0])
"""
_FROM_FILES = """\
import types
sys.dont_write_bytecode = {is_read_only}
package = sys.modules["wslcuda_target"] = types.ModuleType("wslcuda_target")
package.__path__ = [{folder!a}]
from wslcuda_target.rpc import server
server.serve()
"""
_FROM_MEMORY = """\
import base64, zlib
from importlib.machinery import ModuleSpec
sources = json.loads(zlib.decompress(base64.b64decode({code!r})).decode())
class Importer:
    def find_spec(self, name, path=None, target=None):
        if name in sources:
            origin = "/dev/null/" + name.replace(".", "/") + ".py"
            spec = ModuleSpec(name, self, origin=origin, is_package=name.count(".") < 2)
            spec.has_location = True
            return spec
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        exec(compile(sources[module.__name__], module.__file__, "exec"), vars(module))
    def get_source(self, name):
        return sources[name]
sys.meta_path.insert(0, Importer())
from wslcuda_target.rpc import server
server.serve(json.loads({once!a}))
"""


def build_from_memory(once: "Request | None") -> str:
    """Return a script that holds the code. With `once`, it answers that request and ends."""
    wait_for_code = start_packing()
    return _REQUIRE_VERSION + _FROM_MEMORY.format(code=wait_for_code(), once=json.dumps(once))


def build_from_files() -> str:
    """Return a script that reads this machine's files, whose bytecode saves compiling them.

    It is not for root: the files may be closed to a call that has given root up.
    """
    script = _FROM_FILES.format(folder=str(TARGET_CODE), is_read_only=sys.dont_write_bytecode)
    return _REQUIRE_VERSION + script


@cache
def start_packing() -> Callable[[], str]:
    """Pack the code in the background, once for all hosts. Return a function that waits for it."""
    return background.start(_pack_target_code)


def _pack_target_code() -> str:
    sources = {}
    for path in TARGET_CODE.rglob("*.py"):
        name = ".".join(["wslcuda_target", *path.relative_to(TARGET_CODE).with_suffix("").parts])
        sources[name.removesuffix(".__init__")] = path.read_text("utf-8")
    return base64.b64encode(zlib.compress(json.dumps(sources).encode(), 1)).decode()
