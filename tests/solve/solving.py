"""Solve from the catalog alone, as `up` does."""

import pytest

from tests.evidence import machine
from wslcuda.settings import sources
from wslcuda.solve.entry import solve_wheels
from wslcuda.solve.pins.gather import gather_constraints
from wslcuda.target import Problem


def solve_request(request, host, index=None):
    constraints = gather_constraints(request, host, reads_uv_project=True)
    return solve_wheels(request, constraints, host, index)


def solve(host=None, **settings):
    return solve_request(sources.gather(settings), host or machine(gpus=["3080"]))


def catch_refusal(host=None, **settings):
    with pytest.raises(Problem) as caught:
        solve(host, **settings)
    return caught.value
