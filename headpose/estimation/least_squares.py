"""Small weighted least-squares problems, without the cost of calling BLAS."""

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import kernel


@kernel
def normal_equations(
    slopes: NDArray[np.float32],
    weights: NDArray[np.float32],
    residuals: NDArray[np.float32],
    size: int,
    system: NDArray[np.float64],
) -> None:
    """Put J W J' in the lower triangle of `system`, and J W r in its last column.

    J is the first `size` rows of `slopes` and as many columns as there are weights.
    """
    count = len(weights)
    weighted = np.empty(count, np.float32)
    for row in range(size):
        pull = np.float32(0)
        for i in range(count):
            weighted[i] = slopes[row, i] * weights[i]
            pull += weighted[i] * residuals[i]
        system[row, -1] = pull
        # Four sums share each load of `weighted`; those past the diagonal are thrown away.
        for column in range(0, row + 1, 4):
            a, b = slopes[column], slopes[min(column + 1, row)]
            c, d = slopes[min(column + 2, row)], slopes[min(column + 3, row)]
            sum_a = sum_b = sum_c = sum_d = np.float32(0)
            for i in range(count):
                sum_a += weighted[i] * a[i]
                sum_b += weighted[i] * b[i]
                sum_c += weighted[i] * c[i]
                sum_d += weighted[i] * d[i]
            sums = (sum_a, sum_b, sum_c, sum_d)
            for offset in range(min(4, row + 1 - column)):
                system[row, column + offset] = sums[offset]


@kernel
def solve(system: NDArray[np.float64], size: int, solution: NDArray[np.float64]) -> None:
    """Solve the first `size` equations by Cholesky's method, given their lower triangle."""
    factor = np.empty((size, size))
    for row in range(size):
        for column in range(row + 1):
            value = system[row, column]
            for k in range(column):
                value -= factor[row, k] * factor[column, k]
            is_diagonal = row == column
            factor[row, column] = (
                np.sqrt(max(value, 1e-9)) if is_diagonal else value / factor[column, column]
            )
        value = system[row, -1]
        for k in range(row):
            value -= factor[row, k] * solution[k]
        solution[row] = value / factor[row, row]
    for row in range(size - 1, -1, -1):
        solution[row] /= factor[row, row]
        for k in range(row):
            solution[k] -= factor[row, k] * solution[row]
