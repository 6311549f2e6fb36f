"""The scalars in a TensorBoard event file."""

import math
import os
import struct
from collections.abc import Iterator
from typing import IO, Any

_LARGEST_RECORD = 1 << 20  # larger ones are pictures and graphs
_FORMATS = {1: "<f", 2: "<d"}  # TensorFlow's DT_FLOAT and DT_DOUBLE


def scalars(file: IO[bytes], most_bytes: float = math.inf) -> Iterator[tuple[str, float, float]]:
    """Tag, step and value from the file's position on. It is left at the start of a record that is not yet whole."""
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.event_pb2 import Event

    for record in _records(file, most_bytes):
        try:
            event = Event.FromString(record)
        except DecodeError:
            return
        for entry in event.summary.value:
            if (value := _scalar(entry)) is not None:
                yield entry.tag, event.step, value


def _records(file: IO[bytes], most_bytes: float) -> Iterator[bytes]:
    # TensorBoard's own loader imports TensorFlow if it can, and otherwise checksums every byte in Python.
    position, size = file.tell(), os.fstat(file.fileno()).st_size
    while most_bytes > 0 and len(header := file.read(12)) == 12:
        (length,) = struct.unpack("<Q4x", header)
        if position + length + 16 > size:
            break
        position += length + 16
        if length > _LARGEST_RECORD:
            file.seek(position)
        else:
            most_bytes -= length + 16
            yield file.read(length + 4)[:length]
    file.seek(position)


def _scalar(entry: Any) -> float | None:
    if entry.HasField("simple_value"):
        return float(entry.simple_value)
    tensor = entry.tensor
    if tensor.dtype not in _FORMATS or tensor.tensor_shape.dim:
        return None
    if len(tensor.tensor_content) == struct.calcsize(_FORMATS[tensor.dtype]):
        return float(struct.unpack(_FORMATS[tensor.dtype], tensor.tensor_content)[0])
    return next(map(float, [*tensor.float_val, *tensor.double_val]), None)
