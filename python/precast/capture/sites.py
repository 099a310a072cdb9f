"""Numbers and names a function's launches, which is how the tool chooses their configurations."""

from collections import Counter

from precast.capture import recording


class Sites:
    """The launches of one language. No launch of another language has the same number.

    A later call may leave out launches that only the first one makes. So there a launch has the
    number and the name that the same lines of code gave it in the first call.
    """

    def __init__(self) -> None:
        self._known: dict[tuple[recording.Stack, int], tuple[int, str]] = {}
        self._by_name: Counter[str] = Counter()
        self._by_stack: Counter[recording.Stack] = Counter()
        self._current: tuple[int, str] | None = None

    def begin_call(self) -> None:
        self._by_stack.clear()
        self._current = None

    def current(self, name: str) -> tuple[int, str]:
        """The number and the name of the launch that is passing through the decorators."""
        if self._current is None:
            stack = recording.stack()
            key = (stack, self._by_stack[stack])
            self._by_stack[stack] += 1
            if key not in self._known:
                self._by_name[name] += 1
                count, number = self._by_name[name], recording.current.site_count
                self._known[key] = (number, f"{name}#{count}" if count > 1 else name)
                recording.current.site_count += 1
            self._current = self._known[key]
        return self._current

    def end_launch(self) -> None:
        self._current = None
