"""Run calls in threads. The probe does without concurrent.futures, which is slow to import."""

import threading
from typing import Any, Callable, List, TypeVar

T = TypeVar("T")


def start(function: Callable[..., T], *arguments: Any) -> Callable[[], T]:
    """What it returns waits for the result."""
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


def map_in_threads(function: Callable[[str], T], items: List[str]) -> List[T]:
    """Four at a time."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, items))
