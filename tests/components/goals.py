"""Build what the components are given, from the catalog alone."""

from tests.evidence import machine
from tests.solve.solving import solve
from wslcuda.components.base import DesiredState
from wslcuda.engine import planning


def build_goal(host=None, **settings):
    host = host or machine()
    return DesiredState(solve(host, **settings), host)


def build_roles(host=None, **settings):
    return planning.build_variables(build_goal(host, **settings))
