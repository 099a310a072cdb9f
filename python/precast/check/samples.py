"""The job that makes a case's inputs for `precast tune`, as files that are small to copy."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import torch

from precast.base.failures import wrong_declaration
from precast.check import values
from precast.check.buffers import Buffer, bytes_of
from precast.check.case import CaseData
from precast.check.comparison import default_tolerance, tolerance_of
from precast.messages import trace, tune
from precast.messages.check import Samples, WriteSamples

_MOST_BYTES_KEPT_WHOLE = 1 << 20
_PERIOD = 131071  # a prime, so that no two rows or tiles are alike


def _sample_of(buffer: Buffer) -> bytes:
    """Only the start of a large buffer is kept, unless it has integers, which may be indices."""
    tensor = buffer.tensor
    is_data = tensor.is_floating_point() or tensor.element_size() == 1
    is_whole = buffer.nbytes <= _MOST_BYTES_KEPT_WHOLE or not is_data
    raw = buffer.raw if is_whole else bytes_of(tensor.reshape(-1)[:_PERIOD])
    return bytes(raw.numpy().tobytes())


def _store(sample: bytes, folder: Path) -> str:
    name = hashlib.sha256(sample).hexdigest()
    (folder / name).write_bytes(sample)
    return name


def _type_of_weights(model: trace.Model, buffers: Iterable[Buffer]) -> torch.dtype:
    """If the manifest names none, it is taken to be the narrowest of the method's floats."""
    floats = [each.tensor.dtype for each in buffers if each.tensor.is_floating_point()]
    narrowest = min(floats, key=lambda dtype: dtype.itemsize, default=torch.float32)
    return values.dtype_named(model.type) if model.type else narrowest


def write_samples(request: WriteSamples) -> Samples:
    data, folder = CaseData(request.entry, request.call, "cpu"), Path(request.folder)
    if not data.make_inputs():
        raise wrong_declaration(f"this example has no inputs: {data.reason_to_skip()}")
    buffers = data.inputs | data.blank_outputs()
    described = {name: tune.Buffer(buffer.nbytes) for name, buffer in buffers.items()}
    folder.mkdir(parents=True, exist_ok=True)
    for name, buffer in data.inputs.items():
        described[name].sample = _store(_sample_of(buffer), folder)
    tolerance = request.entry.tolerance
    if tolerance is None:
        tolerance = default_tolerance((each.tensor for each in buffers.values()), uses_tf32=False)
    samples = Samples(values.encode_scalars(data.scalars), described, tolerance)
    if request.entry.function and request.entry.function.model:
        dtype = _type_of_weights(request.entry.function.model, buffers.values())
        weights = (torch.randn(_PERIOD + 1) / 50).to(dtype)
        samples.weights = _store(bytes_of(weights).numpy().tobytes(), folder)
        if request.entry.tolerance is None:
            samples.tolerance = max(tolerance, tolerance_of(dtype))
    return samples
