"""Run calls in threads. The probe does without concurrent.futures, which is slow to import."""

import threading
from typing import TYPE_CHECKING, Callable, List, TypeVar

if TYPE_CHECKING:
    from typing_extensions import TypeVarTuple, Unpack

    Arguments = TypeVarTuple("Arguments")

T = TypeVar("T")
Item = TypeVar("Item")


def start(
    function: "Callable[[Unpack[Arguments]], T]", *arguments: "Unpack[Arguments]"
) -> Callable[[], T]:
    """Start the call in a thread, and return a function that waits for its result."""
    results: List[T] = []
    errors: List[BaseException] = []

    def work() -> None:
        try:
            results.append(function(*arguments))
        except BaseException as error:
            errors.append(error)

    def wait() -> T:
        thread.join()
        if errors:
            raise errors[0]
        return results[0]

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return wait


def map_in_threads(function: Callable[[Item], T], items: List[Item]) -> List[T]:
    """Call `function` on each item, four at a time, and return the results in order."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, items))
