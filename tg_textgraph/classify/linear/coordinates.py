"""Dual coordinate descent for the squared hinge loss (Hsieh et al., 2008), all classes at once.

A class's weights are the sum of one coefficient per document times that document's features, each
scaled by its prior variance. A sweep visits each document, and makes its coefficients the best
that they can be while the others stay.
"""

import numpy as np

from tg_textgraph._kernels import simd_kernel


@simd_kernel
def sweep(
    order: np.ndarray,
    features: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    variances: tuple[np.ndarray, np.ndarray],
    weights: tuple[np.ndarray, np.ndarray],
    costs: np.ndarray,
    curvatures: np.ndarray,
    coefficients: np.ndarray,
    scores: np.ndarray,
) -> float:
    """Score and update these rows in turn, and return an estimate of the duality gap.

    Args:
        features: A CSR matrix's ``indptr``, ``indices`` and ``data``, and a dense matrix.
        variances: ``[sparse features, classes]`` and ``[dense features]``.
        weights: ``[sparse features, classes]`` and ``[classes, dense features]``.
        costs: ``[documents, classes]``, negative where a row is not in a class. At 0, it is scored.
        curvatures: Likewise. They are worked out when first needed, and are 0 until then.
    """
    (offsets, columns, values, dense), (table, matrix) = features, weights
    classes = costs.shape[1]
    moving, moves, gap = np.empty(classes, np.uint32), np.empty(classes, np.float32), 0.0
    for row in order:
        score, x, start, stop = scores[row], dense[row], offsets[row], offsets[row + 1]
        for c in range(classes):
            total = np.float32(0)
            for j in range(len(x)):
                total += x[j] * matrix[c, j]
            score[c] = total
        for place in range(start, stop):
            column, value = columns[place], values[place]
            for c in range(classes):
                score[c] += value * table[column, c]

        count = 0
        for c in range(classes):
            cost, sign, old = abs(costs[row, c]), np.sign(costs[row, c]), abs(coefficients[row, c])
            if cost == 0 or (old == 0 and sign * score[c] >= 1):
                continue
            if curvatures[row, c] == 0:
                total = np.float32(0.5) / cost
                for j in range(len(x)):
                    total += x[j] * x[j] * variances[1][j]
                for place in range(start, stop):
                    total += values[place] * values[place] * variances[0][columns[place], c]
                curvatures[row, c] = total
            gradient = sign * score[c] - 1 + old / (2 * cost)
            new = max(old - gradient / curvatures[row, c], 0)
            gap += cost * (max(1 - sign * score[c], 0) - old / (2 * cost)) ** 2
            gap += old * max(sign * score[c] - 1, 0)
            coefficients[row, c], moving[count], moves[count] = sign * new, c, sign * (new - old)
            count += 1
        for k in range(count):
            c, move = moving[k], moves[k]
            for j in range(len(x)):
                matrix[c, j] += move * x[j] * variances[1][j]
            for place in range(start, stop):
                table[columns[place], c] += move * values[place] * variances[0][columns[place], c]
    return gap
