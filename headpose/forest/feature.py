"""What the engine needs to know about samples: how to draw tests and how they respond."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class SplitFeature(Protocol):
    """Owns the samples. Its methods are called from several threads at once.

    A feature may also have `draw_for_nodes(rng, samples, starts, n_tests)`, returning an array
    (n_nodes, n_tests, P), to choose each node's tests itself, for example without replacement.
    """

    @property
    def n_samples(self) -> int: ...

    def draw(self, rng: np.random.Generator, count: int) -> NDArray:
        """Parameters of `count` random tests, (count, P), in the feature's own dtype."""

    def respond(
        self,
        tests: NDArray,
        samples: NDArray[np.int32],
        starts: NDArray[np.int64],
        out: NDArray[np.float32],
    ) -> None:
        """Set `out[row, t]` to the finite response of `tests[k, t]` on `samples[row]`.

        Rows `starts[k]:starts[k + 1]` belong to node k and hold ascending sample ids.
        """
