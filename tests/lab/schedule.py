"""Share the tests out among workers or CI jobs, so that all end at about the same time."""

# A rough mean for the tests of each file. Any order is correct: these only shorten a run.
_SECONDS = {
    "test_addons": 110,
    "test_conda": 60,
    "test_containers": 100,
    "test_execution_environment": 200,
    "test_hosts": 55,
    "test_installed": 50,
    "test_molecule": 80,
    "test_native": 30,
    "test_newcomer": 7,
    "test_offline": 240,
    "test_private_compiler": 120,
    "test_project": 35,
    "test_readme": 70,
    "test_real_parts": 80,
    "test_rootless": 40,
    "test_ssh": 7,
    "test_taking_turns": 180,
    "test_upkeep": 45,
    "test_windows": 70,
}
_SECONDS_IN_A_CONTAINER, _SECONDS_OUTSIDE = 20, 0.15


def split(items, count):
    """Return `count` lists of like duration. A file stays whole, as its tests share states."""
    files = {}
    for item in items:
        files.setdefault(item.path, []).append(item)
    parts = [[] for _ in range(count)]
    for tests in sorted(files.values(), key=_estimate, reverse=True):
        min(parts, key=_estimate).extend(tests)
    return parts


def order(items, workers):
    """Return the tests in the order that gives each worker its share of the long ones first.

    xdist's worksteal cuts the list into equal runs, and a worker that has finished takes the end
    of another's. So each run is filled up with the tests that need no container.
    """
    if workers == 1:
        return items
    short = [item for item in items if not item.get_closest_marker("lab")]
    ordered = []
    for part in split([item for item in items if item.get_closest_marker("lab")], workers):
        room = max(len(items) // workers - len(part), 0)
        ordered += part + short[:room]
        del short[:room]
    return ordered + short


def _estimate(items):
    return sum(
        _SECONDS.get(item.path.stem, _SECONDS_IN_A_CONTAINER)
        if item.get_closest_marker("lab")
        else _SECONDS_OUTSIDE
        for item in items
    )
