"""Traces one call of a Helion kernel: finds code that is right for it, and guards that code."""

import contextlib
import functools
from collections.abc import Iterator

import torch
from helion.runtime import default_launcher

from precast.base import constants
from precast.base.failures import Failure, place
from precast.base.user_values import UserValue
from precast.capture import numbers, recording
from precast.capture.conditions import Truth, all_of
from precast.capture.numbers import compare, value_of
from precast.capture.tensors import Tensor, view_of
from precast.languages.helion import generation, host
from precast.languages.helion.assumptions import Assumptions, Reader
from precast.languages.helion.examples import Examples, large_values, names_in
from precast.languages.helion.generation import Generated
from precast.languages.helion.watchers import DESCRIPTOR_ALIGNMENT
from precast.messages import trace
from precast.messages.common import Place
from precast.sizes.operators import next_pow2

_INT32_MAX = 2**31 - 1
_generated: dict[tuple[object, str], Generated] = {}


def _place_of(kernel: UserValue) -> Place:
    return place(kernel.fn.__code__.co_filename, kernel.fn.__code__.co_firstlineno)


@contextlib.contextmanager
def _guards_at(where: Place) -> Iterator[None]:
    earlier = set(recording.current.guards)
    try:
        yield
    finally:
        for key in recording.current.guards.keys() - earlier:
            recording.current.guards[key].place = where


def _holds(truth: Truth) -> bool:
    """For this run's values. It adds no guard."""
    return truth if isinstance(truth, bool) else truth.holds


def _require_alignment(tensor: Tensor, name: str) -> None:
    """A descriptor faults on any other address, and Helion does not check it."""
    view = view_of(tensor)
    view.memory.entry.alignment = max(view.memory.entry.alignment or 1, DESCRIPTOR_ALIGNMENT)
    if view.offset * view.itemsize % DESCRIPTOR_ALIGNMENT != 0:
        raise ValueError(f"`tensor_descriptor` indexing needs `{name}` aligned to 16 bytes")


def _failure(error: Exception, kernel: UserValue) -> Failure:
    location = getattr(error, "location", None)
    where = place(location.filename, location.lineno, location.colno) if location else None
    text = str(error)[: getattr(error, "base_msg_len", None)]
    summary, _, details = text.partition("\n")
    message = f"Helion rejects `{kernel.name}`: {type(error).__name__}: {summary}"
    return Failure("kernel", message, details=details, place=where or _place_of(kernel))


class _Search:
    """Changes the examples until Helion's code for them also serves the traced call."""

    def __init__(
        self, kernel: UserValue, arguments: tuple[object, ...], request: trace.Request
    ) -> None:
        self._kernel, self._arguments, self._request = kernel, arguments, request
        self._values = large_values(request.variables)
        self._actual = {
            name: constants.decode(request.variables[name].value) for name in self._values
        }

    def find(
        self, config: dict[str, object], index_dtype: torch.dtype
    ) -> tuple[Generated, Examples]:
        """Adds the guards under which the code is right, except for its descriptors and indices."""
        while True:
            examples = Examples(self._kernel, self._arguments, self._values)
            try:
                generated = self._generate(examples, config, index_dtype)
            except Exception as error:
                if self._take_actual(examples.numbers):
                    continue
                if any(tensor.numel() == 0 for tensor in examples.tensors):
                    raise ValueError(f"Helion rejects an empty tensor: {error}") from None
                raise _failure(error, self._kernel) from None
            if self._guard(generated, examples):
                return generated, examples

    def _generate(
        self, examples: Examples, config: dict[str, object], index_dtype: torch.dtype
    ) -> Generated:
        key = (self._kernel, repr((examples.key, config, index_dtype)))
        if key not in _generated:
            _generated[key] = generation.generate(
                self._kernel, examples.arguments, config, index_dtype, self._request.target
            )
        return _generated[key]

    def _variables_of(self, traced: list[numbers.Size]) -> set[str]:
        names = set().union(*(names_in(numbers.formula_of(number)) for number in traced))
        return names & self._values.keys()

    def _take_actual(self, traced: list[numbers.Size]) -> bool:
        """Makes this run's values the examples of these numbers. Says whether that changes any."""
        before = dict(self._values)
        self._values |= {name: self._actual[name] for name in self._variables_of(traced)}
        return self._values != before

    def _round_up(self, traced: list[numbers.Size]) -> bool:
        """Tries the next power of two first, since Helion's code is best for that."""
        before = dict(self._values)
        for name in self._variables_of(traced):
            if self._values[name] != self._actual[name]:
                high = self._request.variables[name].high
                self._values[name] = min(next_pow2(self._actual[name]), high)
        return self._values != before or self._take_actual(traced)

    def _guard(self, generated: Generated, examples: Examples) -> bool:
        """Returns False, with other examples and no new guard, if the code is not for this call."""
        assumed = generated.assumptions
        reader = Reader(assumed, examples.numbers)
        wrong = [e for e, value in assumed.values.items() if value_of(reader.read(e)) != value]
        too_far = [
            expression
            for expression, value in assumed.powers_of_two.items()
            if next_pow2(value_of(reader.read(expression))) != value
        ]
        if not (wrong or too_far):
            wrong = [each for each in assumed.conditions if not _holds(reader.read(each))]
        if wrong or too_far:
            traced = [n for each in wrong or too_far for n in reader.numbers_in(each)]
            if not (self._take_actual if wrong else self._round_up)(traced):
                recording.refuse(
                    f"Helion's code for `{self._kernel.name}` assumes `{(wrong or too_far)[0]}`, "
                    "which is false for the sizes that it was generated for"
                )
            return False
        for expression in assumed.values:
            numbers.pinned(reader.read(expression))
        for expression in assumed.powers_of_two:
            numbers.pinned(numbers.next_pow2(reader.read(expression)))
        return bool(reader.all_hold(assumed.conditions))


def _check_kernel(kernel: UserValue, where: Place) -> None:
    if kernel.settings.backend != "triton":
        message = f"`{kernel.name}` uses Helion's `{kernel.settings.backend}` back end"
        raise Failure("refused", message, hint="only `triton` can be exported", place=where)
    if not kernel.configs and kernel.settings.autotune_effort != "none":
        recording.warn(
            f"`{kernel.name}` has no configuration, and a build never autotunes, "
            "so it gets Helion's default one, which is slow",
            'pass `config=` or `configs=` to @helion.kernel, or `autotune_effort="none"`',
            where,
        )


def _with_pointers(config: dict[str, object]) -> dict[str, object]:
    kept = {name: value for name, value in config.items() if name != "epilogue_subtile"}
    return kept | {"indexing": "pointer", "atomic_indexing": "pointer"}


def _can_use_descriptors(generated: Generated, reader: Reader, kernel: UserValue) -> bool:
    """Warns of each access that the configuration wants through a descriptor, and that is not."""
    assumed, where = generated.assumptions, _place_of(kernel)
    if generated.declined:
        recording.warn(
            f"Helion uses pointers in place of `tensor_descriptor` indexing for "
            f"`{'`, `'.join(generated.declined)}` in `{kernel.name}`",
            "a descriptor needs sm_90a or later, 2 to 5 dimensions, a block that fits in the "
            "tensor, and aligned strides, which for an output must be fixed sizes; "
            'list "pointer" for that access in `indexing`',
            where,
        )
    condition = reader.all_hold(assumed.descriptor_conditions)
    if not condition:
        unless = "" if isinstance(condition, bool) else f" unless `{condition.formula.text}`"
        recording.warn(
            f"`{kernel.name}` uses pointers in place of `tensor_descriptor` indexing{unless}",
            "if no such call is made, say so in `dims` or `requires`",
            where,
        )
        return False
    return True


def _choose_code(
    kernel: UserValue, arguments: tuple[object, ...], config: UserValue, request: trace.Request
) -> tuple[Generated, Reader]:
    search, declared = _Search(kernel, arguments, request), kernel.settings.index_dtype
    index_dtype = declared or torch.int32
    while True:
        generated, examples = search.find(config, index_dtype)
        reader = Reader(generated.assumptions, examples.numbers)
        offsets = map(reader.read, generated.assumptions.offsets)
        if index_dtype == torch.int32 and not all_of(compare("<", o, _INT32_MAX) for o in offsets):
            if declared is not None:
                raise ValueError(f"a tensor is too large for the `index_dtype` of `{kernel.name}`")
            index_dtype = torch.int64
        elif _can_use_descriptors(generated, reader, kernel):
            return generated, reader
        else:
            config = _with_pointers(config)


def _has_shape(
    tensor: torch.Tensor, shape: list[UserValue], assumed: Assumptions, reader: Reader
) -> bool:
    return tensor.ndim == len(shape) and all(
        size == reader.read(expected)
        for size, expected in zip(tensor.shape, shape, strict=True)
        if expected.is_Atom and assumed.is_about_inputs(expected)
    )


def _launch(
    assumed: Assumptions,
    reader: Reader,
    kernel: UserValue,
    grid: object,
    /,
    *arguments: UserValue,
    **options: object,
) -> object:
    """Also checks the tensors that the host function itself has made, such as with `squeeze`."""
    for name, value in zip(kernel.arg_names, arguments, strict=False):
        if name in assumed.shapes and not _has_shape(value, assumed.shapes[name], assumed, reader):
            raise ValueError(f"Helion has generated its code for another shape of `{name}`")
        if name in assumed.described:
            _require_alignment(value, name)
    return default_launcher(kernel, grid, *arguments, **options)


def call(
    kernel: UserValue,
    arguments: tuple[object, ...],
    config: dict[str, object],
    request: trace.Request,
) -> object:
    where = _place_of(kernel)
    _check_kernel(kernel, where)
    with _guards_at(where):
        generated, reader = _choose_code(kernel, arguments, config, request)
    function = host.load(generated.text, kernel.fn.__code__)
    return function(*arguments, _launcher=functools.partial(_launch, generated.assumptions, reader))
