"""Dual coordinate descent for the squared hinge loss (Hsieh et al., 2008), all classes at once.

A class's weights are the sum of one coefficient per document times that document's features, each
scaled by its prior variance. A sweep visits each document, and makes its coefficients the best
that they can be while the others stay.
"""

import numpy as np

from tg_textgraph._kernels import simd_kernel

_WIDE_MARGIN = 1.02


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
    shrunk: bool,
) -> float:
    """Score and update these rows in turn, and return an estimate of the duality gap.

    Args:
        features: A CSR matrix's ``indptr``, ``indices`` and ``data``, and a dense matrix.
        variances: ``[sparse features, classes]`` and ``[dense features]``.
        weights: ``[sparse features, classes]`` and ``[classes, dense features]``.
        costs: ``[documents, classes]``, negative where a row is not in a class. At 0, it is scored.
        curvatures: ``[documents, classes]``. Each is 0 until it is first needed and worked out.
        shrunk: Pass over a row and class whose margin was wide when it was last scored.
    """
    offsets, columns, values, dense = features
    table, matrix = weights
    classes = costs.shape[1]
    chosen = np.empty(classes + 1, np.uint32)  # The classes to score for the present row.
    sums = np.empty(classes, np.float32)
    moving = np.empty(classes, np.uint32)  # The classes whose coefficients change, and by how much.
    moves = np.empty(classes, np.float32)
    gap = 0.0
    for row in order:
        score = scores[row]
        x = dense[row]
        start, stop = offsets[row], offsets[row + 1]
        wanted = 0
        for c in range(classes):
            narrow = coefficients[row, c] != 0 or np.sign(costs[row, c]) * score[c] < _WIDE_MARGIN
            chosen[wanted] = c
            wanted += narrow or not shrunk
        one_by_one = wanted <= 2 + classes // 12
        for k in range(wanted):
            c = chosen[k]
            total = np.float32(0)
            for j in range(len(x)):
                total += x[j] * matrix[c, j]
            if one_by_one:
                for place in range(start, stop):
                    total += values[place] * table[columns[place], c]
            score[c] = total
        if not one_by_one:
            sums[:] = 0
            for place in range(start, stop):
                column = columns[place]
                value = values[place]
                for c in range(classes):
                    sums[c] += value * table[column, c]
            for k in range(wanted):
                score[chosen[k]] += sums[chosen[k]]

        count = 0
        for k in range(wanted):
            c = chosen[k]
            cost = abs(costs[row, c])
            sign = np.sign(costs[row, c])
            old = abs(coefficients[row, c])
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
            coefficients[row, c] = sign * new
            moving[count] = c
            moves[count] = sign * (new - old)
            count += 1
        for k in range(count):
            c = moving[k]
            move = moves[k]
            for j in range(len(x)):
                matrix[c, j] += move * x[j] * variances[1][j]
            for place in range(start, stop):
                table[columns[place], c] += move * values[place] * variances[0][columns[place], c]
    return gap
