"""The DINO paper's formulas in plain float64 NumPy."""

import numpy as np


def relu_kernels(a, b, depth=6, weight=1.5, bias=0.05):
    """The NNGP and the NTK."""
    kernel = tangent = weight**2 * a @ b.T / a.shape[1] + bias**2
    own_a, own_b = (weight**2 * np.mean(rows**2, axis=1) + bias**2 for rows in (a, b))
    for _ in range(depth):
        size = np.sqrt(np.outer(own_a, own_b))
        angle = np.arccos(np.clip(kernel / size, -1, 1))
        kernel = weight**2 * size * (np.sin(angle) + (np.pi - angle) * np.cos(angle)) / (2 * np.pi) + bias**2
        tangent = kernel + weight**2 * tangent * (np.pi - angle) / (2 * np.pi)
        own_a, own_b = weight**2 * own_a / 2 + bias**2, weight**2 * own_b / 2 + bias**2
    return kernel, tangent


def beta(params, x, domain):
    weights = np.zeros((len(x), len(params["basis"])))
    for row, (point, d) in enumerate(zip(x, domain, strict=True)):
        own = params["basis_domain"] == d
        hidden, basis_hidden = (rows @ params["map"] + params["map_bias"] for rows in (point, params["basis"][own]))
        score = hidden @ params["query"][d] + basis_hidden @ params["key"][d] + params["head_bias"][d]
        score = np.where(score > 0, score, np.expm1(score))
        weights[row, own] = score / score.mean()
    return weights


def adapted_kernel(params, a, a_domain, b, b_domain, which=0):
    """K_DA, or with `which=1` Θ_DA."""
    distribution = (
        beta(params, a, a_domain) @ relu_kernels(params["basis"], params["basis"])[0] @ beta(params, b, b_domain).T
    )
    return relu_kernels(a, b)[which] * distribution


def posterior(train, cross, test, y):
    return cross @ np.linalg.solve(train, y), test - cross @ np.linalg.solve(train, cross.T)
