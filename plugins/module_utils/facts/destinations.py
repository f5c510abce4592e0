"""Look at what a request names beside a venv. As the owner, since it runs their conda."""

from typing import List, Optional

from ..base import system
from ..base.problem import Json
from ..envs import conda, libtorch
from ..installers import wheel_files


def observe(
    user: Optional[str], conda_name: Optional[str], libtorch_path: Optional[str], wheels: List[str]
) -> Json:
    owner = system.find_owner(user)
    system.become(owner)
    return {
        "conda": conda_name and conda.observe(conda_name, owner),
        "libtorch": libtorch_path and libtorch.observe(system.expand_path(libtorch_path, owner)),
        "wheel_files": {each: wheel_files.observe(each, owner) for each in wheels},
    }
