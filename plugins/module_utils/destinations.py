"""Look at what a request names beside a venv. As the owner, since it runs their conda."""

from typing import List, Optional

from . import conda, libtorch, system, wheel_files
from .problem import Json


def observe(
    user: Optional[str], conda_name: Optional[str], libtorch_path: Optional[str], wheels: List[str]
) -> Json:
    owner = system.owner(user)
    system.become(owner)
    return {
        "conda": conda_name and conda.observe(conda_name, owner),
        "libtorch": libtorch_path and libtorch.observe(system.in_home(libtorch_path, owner)),
        "wheel_files": {each: wheel_files.observe(each, owner) for each in wheels},
    }
