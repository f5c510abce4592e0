"""Make the code that runs on targets importable here, as `wslcuda.target.PACKAGE.MODULE`.

The planner asks the very functions that the roles ask, which is why the two agree. Type checkers
cannot follow `__path__`, so they find the same folder through the link in typings/.
"""

from wslcuda.collection import TARGET_CODE

# That folder is a part of the collection, not of this package; this makes it our submodules.
__path__ = [str(TARGET_CODE)]

from wslcuda.target.base.problem import Problem

__all__ = ["Problem"]
