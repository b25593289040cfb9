"""Adjusts all leaves together, so that their mean over a whole head matches the truth.

Each leaf alone holds the mean of its samples, which shrinks every vote towards the average pose.
Averaging votes does not undo that; ridge regression on the averages does.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

_STEPS = 20
_OUTLIER = 15.0


def leaf_corrections(
    shares: csr_array, means: NDArray, errors: NDArray, stiffness: float
) -> NDArray[np.float32]:
    """Changes (leaves, values) that make `shares @ changes` close to `errors` (heads, values).

    `shares` is each leaf's share of each head's estimate. `stiffness` is the cost of changing a
    leaf, in units of the average leaf's influence.
    """
    # One linear map of all the leaves' means undoes most of the shrinking, and cannot overfit.
    common = means @ np.linalg.lstsq(shares @ means, errors)[0]
    errors = errors - shares @ common
    left = errors - shares @ _ridge(shares, errors, stiffness)
    # Heads that no change can explain, such as those hidden by hair, then count for less.
    trust = (1 + (left**2).sum(axis=1) / _OUTLIER**2).astype(np.float32) ** -0.5
    return common + _ridge(diags_array(trust) @ shares, errors * trust[:, None], stiffness)


def _ridge(shares: csr_array, errors: NDArray, stiffness: float) -> NDArray[np.float32]:
    """Conjugate gradients on all values at once; SciPy's solvers take one at a time."""
    influence = (shares * shares).sum(axis=0)[:, None]
    ridge = np.float32(stiffness * influence.sum() / max(np.count_nonzero(influence), 1))
    pull = shares.T @ errors.astype(np.float32)
    changes = np.zeros_like(pull)
    way = pull / (influence + ridge)
    size = (pull * way).sum(axis=0) + 1e-20
    for _ in range(_STEPS):
        bent = shares.T @ (shares @ way) + ridge * way
        step = size / ((way * bent).sum(axis=0) + 1e-20)
        changes += step * way
        pull -= step * bent
        scaled = pull / (influence + ridge)
        size, last_size = (pull * scaled).sum(axis=0) + 1e-20, size
        way = scaled + size / last_size * way
    return changes
