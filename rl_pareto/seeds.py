"""Every use of a trial's seed. No two uses, processes or seeds share a random stream."""

from enum import Enum

from numpy.random import SeedSequence


class Stream(Enum):
    """By spawn key."""

    RUNNER = 0, 0
    LEARNER = 0, 1
    WEIGHTS = 0, 2
    VALIDATION = (1,)
    TEST = (2,)
    EVALUATION = (3,)
    INSPECTION = (4,)

    def of(self, seed: int, *index: int) -> SeedSequence:
        return SeedSequence(seed, spawn_key=(*self.value, *index))


def child(seed: SeedSequence, *key: int) -> SeedSequence:
    """Unlike `spawn`, this gives the same child every time."""
    return SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, *key))
