"""Messages between the bridge and its worker, whose NumPy versions cannot read each other's pickles."""

import pickle
from typing import IO, Any

import numpy as np


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return np.ndarray, (value.shape, value.dtype.str, bytearray(value.tobytes()))
        return NotImplemented


def send(pipe: IO[bytes], message: Any) -> None:
    _Pickler(pipe, protocol=5).dump(message)
    pipe.flush()


receive = pickle.load
