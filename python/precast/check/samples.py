"""The job that makes a case's inputs for `precast tune`, as files small enough to travel."""

import hashlib
from pathlib import Path
from typing import Any

from precast.base.channel import Message
from precast.base.failures import wrong_declaration
from precast.check import values
from precast.check.buffers import Buffer, bytes_of
from precast.check.case import Subject
from precast.check.comparison import default_tolerance

_MOST_BYTES_KEPT_WHOLE = 1 << 20
_PERIOD = 131071  # a prime, so that no two rows or tiles are alike


def _sample_of(buffer: Buffer) -> bytes:
    """Floats are repeated to fill their buffer. Integers may be indices, so they are kept whole."""
    tensor: Any = buffer.tensor
    is_data = tensor.is_floating_point() or tensor.element_size() == 1
    is_whole = buffer.nbytes <= _MOST_BYTES_KEPT_WHOLE or not is_data
    raw = buffer.raw if is_whole else bytes_of(tensor.reshape(-1)[:_PERIOD])
    return bytes(raw.numpy().tobytes())


def write_samples(request: Message) -> Message:
    entry, folder = request["entry"], Path(request["folder"])
    subject = Subject(entry, {**request["case"], "seed": 0}, "cpu")
    if not subject.make_inputs():
        raise wrong_declaration("`inputs` returns None for this example")
    outputs = subject.blank_outputs()
    buffers: Message = {name: {"bytes": b.nbytes} for name, b in (subject.inputs | outputs).items()}
    folder.mkdir(parents=True, exist_ok=True)
    for name, buffer in subject.inputs.items():
        sample = _sample_of(buffer)
        buffers[name]["sample"] = hashlib.sha256(sample).hexdigest()
        (folder / buffers[name]["sample"]).write_bytes(sample)
    tensors = [buffer.tensor for buffer in (subject.inputs | outputs).values()]
    tolerance = entry["tolerance"]
    return {
        "scalars": values.encoded(subject.scalars),
        "buffers": buffers,
        "tolerance": default_tolerance(tensors, uses_tf32=False)
        if tolerance is None
        else tolerance,
    }
