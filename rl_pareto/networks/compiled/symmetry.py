"""Coordinates in which a mirror-symmetric network needs half the arithmetic.

Write each pair of values that the mirror swaps as their mean and half their difference: an even
part, which the mirror keeps, and an odd part, which it negates. Tied weights never mix the two, so
a layer's matrix falls into two blocks of a quarter of its size.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numba import njit
from scipy import sparse

from rl_pareto.maths.reflection import Reflection


def _matrix(reflection: Reflection) -> sparse.csr_array:
    same = sparse.eye_array(len(reflection.order), format="csr")
    return sparse.diags_array(reflection.sign) @ same[reflection.order]


def _encoder(reflection: Reflection) -> sparse.csr_array:
    """[2·H, N] from values to their even, then their odd parts; the shorter is padded with 0."""
    same, first = (
        sparse.eye_array(len(reflection.order), format="csr"),
        np.arange(len(reflection.order)),
    )
    flipped = _matrix(reflection)
    parts = [
        (same + side * flipped)[(first < reflection.order) | (first == reflection.order) & alone]
        / 2
        for side, alone in ((1, reflection.sign > 0), (-1, reflection.sign < 0))
    ]
    for part in parts:
        part.resize(max(p.shape[0] for p in parts), len(first))
    return sparse.vstack(parts, format="csr")


def _decoder(encoder: sparse.csr_array) -> sparse.csr_array:
    """[2·H, N] what each part stands for."""
    return encoder.sign()


class Halves:
    """The linear maps between a network's inputs and parameters, and their halves."""

    def __init__(self, reflections: Sequence[Reflection], extra: int) -> None:
        """`reflections` are those of the inputs, each hidden layer, and the outputs."""
        encoders = [_encoder(reflection) for reflection in reflections[:-1]]
        self.widths = [encoder.shape[0] for encoder in encoders]
        # Each input part is at most two values, weighted.
        self._terms = np.zeros((2, self.widths[0]), np.uint32)
        self._factors = np.zeros((2, self.widths[0]), np.float32)
        for part, (start, end) in enumerate(pairwise(encoders[0].indptr)):
            self._terms[: end - start, part] = encoders[0].indices[start:end]
            self._factors[: end - start, part] = encoders[0].data[start:end]

        blocks = []
        for before, after in pairwise(encoders):
            rows, columns = before.shape[0] // 2, after.shape[0] // 2
            decoder = _decoder(before)
            even = sparse.kron(decoder[:rows], after[:columns], format="csr")
            odd = sparse.kron(decoder[rows:], after[columns:], format="csr")
            blocks += [sparse.vstack([even, odd]), _even_only(after)]
        # The outputs are few, and stay whole.
        last, same = _decoder(encoders[-1]), sparse.eye_array(len(reflections[-1].order))
        parity, flipped = np.repeat([1.0, -1.0], last.shape[0] // 2), _matrix(reflections[-1])
        mirrored = sparse.kron(sparse.diags_array(parity) @ last, flipped, format="csr")
        blocks += [(sparse.kron(last, same, format="csr") + mirrored) / 2]
        blocks += [(same + flipped) / 2, sparse.eye_array(extra)]
        self.fold = sparse.csr_array(sparse.block_diag(blocks), dtype=np.float32)
        """From parameters to each layer's blocks and bias. It ignores what is not symmetric."""
        self.fold.eliminate_zeros()
        self.unfold = self.fold.T.tocsr()
        """From a gradient by those, to the gradient by the parameters."""

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        return _weighted_pairs(inputs, self._terms, self._factors)


def _even_only(encoder: sparse.csr_array) -> sparse.csr_array:
    return sparse.diags_array(np.repeat([1.0, 0.0], encoder.shape[0] // 2)) @ encoder


@njit(cache=True)
def _weighted_pairs(values: np.ndarray, terms: np.ndarray, factors: np.ndarray) -> np.ndarray:
    result = np.empty((len(values), terms.shape[1]), np.float32)
    for row in range(len(values)):
        source, out = values[row], result[row]
        for i in range(len(out)):
            out[i] = source[terms[0, i]] * factors[0, i] + source[terms[1, i]] * factors[1, i]
    return result
