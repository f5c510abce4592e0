"""Name every role in the order in which they run, each with the component that plans it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from wslcuda.components import (
    conda,
    conda_packages,
    container_toolkit,
    cuda,
    cudnn,
    driver,
    home_toolkit,
    host_compiler,
    jupyter_kernel,
    libtorch,
    python_headers,
    venv,
    verify,
)
from wslcuda.components.base import Component, DesiredState
from wslcuda.hosts.link import Link


class Role(NamedTuple):
    name: str
    title: str
    """What the progress display and site.yml call it."""
    component: Component | None = None
    """None for a role that installs nothing, and that a verb or the engine plans."""
    needs_root: bool = False
    run_directly: Callable[[Mapping[str, object], Link], Mapping[str, object]] | None = None
    """Does the role's work without Ansible, for Windows and macOS."""


ROLES = (
    Role("dpkg_repair", "Finishing dpkg's earlier work", needs_root=True),
    Role("undo", "Taking the run back"),
    Role("remove_toolkit", "Removing the toolkit", needs_root=True),
    Role("clean", "Cleaning the system's folders", needs_root=True),
    Role("purge", "Removing conflicts", cuda, needs_root=True),
    Role("cuda_repo", "Adding NVIDIA's repository", cuda, needs_root=True),
    Role("driver", "Installing the driver", driver, needs_root=True),
    Role("cuda_toolkit", "Installing the toolkit", cuda, needs_root=True),
    Role("cuda_default", "Switching the default toolkit", needs_root=True),
    Role("cudnn", "Installing cuDNN", cudnn, needs_root=True),
    Role("build_deps", "Installing build dependencies", cuda, needs_root=True),
    Role("container_toolkit", "Giving containers the GPU", container_toolkit, needs_root=True),
    Role("home_toolkit", "Installing the toolkit into the home", home_toolkit),
    Role("host_compiler", "Setting up nvcc's compiler", host_compiler),
    Role("python_headers", "Installing Python's headers", python_headers),
    Role("conda_packages", "Installing conda's packages", conda_packages),
    Role("torch", "Installing torch", venv, run_directly=venv.run_directly),
    Role(
        "jupyter_kernel",
        "Registering the kernel",
        jupyter_kernel,
        run_directly=jupyter_kernel.run_directly,
    ),
    Role("conda", "Installing torch with conda", conda, run_directly=conda.run_directly),
    Role("libtorch", "Unpacking libtorch", libtorch, run_directly=libtorch.run_directly),
    Role("verify", "Running the checks", verify, run_directly=verify.run_directly),
)
BY_NAME = {role.name: role for role in ROLES}
TITLES = {role.name: role.title for role in ROLES}


def select_components(goal: DesiredState) -> list[Component]:
    """Return the components that the goal calls for, in the order of their first roles."""
    components = dict.fromkeys(role.component for role in ROLES if role.component)
    return [component for component in components if component.is_requested(goal)]
