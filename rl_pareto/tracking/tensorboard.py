"""A trial's return, cost and speed as TensorBoard events, in its own folder."""

import math
import struct
import time

import numpy as np
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import masked_crc32c

from rl_pareto.store.folder import Folder
from rl_pareto.store.trials import Curves

FILE = "events.out.tfevents.0.rl_pareto"


def write(folder: Folder, curves: Curves, seconds: list[float], *, since: int) -> None:
    """Add the rows from `since` on. From 0 the file starts afresh, so a resume repeats no step."""
    times = time.time() - math.fsum(seconds) + np.cumsum(seconds)
    speed = np.diff(curves["steps"], prepend=0) / seconds
    columns = {"return": curves["return"], "cost": curves["cost"], "steps_per_second": speed}
    events = [] if since else [Event(wall_time=times[0], file_version="brain.Event:2")]
    for row in range(since, len(seconds)):
        events.append(event := Event(wall_time=times[row], step=int(curves["steps"][row])))
        for name, column in columns.items():
            if math.isfinite(column[row]):
                event.summary.value.add(tag=f"train/{name}", simple_value=column[row])
    data = b"".join(_framed(event.SerializeToString()) for event in events)
    (folder.append if since else folder.write)(FILE, data)


def _framed(data: bytes) -> bytes:
    """A TFRecord. tensorboardX's writer opens files itself, and not through our storage."""
    parts = struct.pack("<Q", len(data)), data
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in parts)
