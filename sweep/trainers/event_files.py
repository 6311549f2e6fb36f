"""The scalars in a TensorBoard event file."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_LARGEST_RECORD = 1 << 20  # larger ones are pictures and graphs
_FORMATS = {1: "<f", 2: "<d"}  # TensorFlow's DT_FLOAT and DT_DOUBLE


def scalars(path: Path) -> Iterator[tuple[str, float, float]]:
    """Tag, step and value, up to the first record that is cut short or damaged."""
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.event_pb2 import Event

    for record in _records(path):
        try:
            event = Event.FromString(record)
        except DecodeError:
            return
        for entry in event.summary.value:
            if (value := _scalar(entry)) is not None:
                yield entry.tag, event.step, value


def _records(path: Path) -> Iterator[bytes]:
    # TensorBoard's own loader imports TensorFlow if it can, and otherwise checksums every byte in Python.
    with path.open("rb") as file:
        left = path.stat().st_size
        while len(header := file.read(12)) == 12:
            (length,) = struct.unpack("<Q4x", header)
            left -= length + 16
            if left < 0:
                return
            if length > _LARGEST_RECORD:
                file.seek(length + 4, os.SEEK_CUR)
            else:
                yield file.read(length + 4)[:length]


def _scalar(entry: Any) -> float | None:
    if entry.HasField("simple_value"):
        return float(entry.simple_value)
    tensor = entry.tensor
    if tensor.dtype not in _FORMATS or tensor.tensor_shape.dim:
        return None
    if len(tensor.tensor_content) == struct.calcsize(_FORMATS[tensor.dtype]):
        return float(struct.unpack(_FORMATS[tensor.dtype], tensor.tensor_content)[0])
    return next(map(float, [*tensor.float_val, *tensor.double_val]), None)
