"""Entropic transport plans from POT. `KeyboardInterrupt` is handled between calls."""

import numpy as np

from ..utils.parallel import raise_if_canceled

_MAX_ITERATIONS, _TOLERANCE = 100_000, 1e-6
_ITERATIONS_PER_CALL = 1000
_CELLS_PER_CALL, _LOG_DOMAIN_CELLS_PER_CALL = 2**28, 2**24


def solve_sinkhorn(
    supply: np.ndarray, demand: np.ndarray, costs: np.ndarray, entropy: float
) -> np.ndarray:
    """Return the regularized plan, in the shape of `costs`."""
    import ot

    may_underflow = costs.max() > 200 * entropy
    n_cells = _LOG_DOMAIN_CELLS_PER_CALL if may_underflow else _CELLS_PER_CALL
    n_iterations, warm_start = min(n_cells // costs.size + 1, _ITERATIONS_PER_CALL), None
    for _ in range(0, _MAX_ITERATIONS, n_iterations):
        raise_if_canceled()
        with np.errstate(over="ignore"):  # POT also logs the exponentials of its potentials
            flows, log = ot.sinkhorn(
                supply,
                demand,
                costs,
                entropy,
                method="sinkhorn_log" if may_underflow else "sinkhorn",
                numItermax=n_iterations,
                stopThr=_TOLERANCE,
                log=True,
                warn=False,
                warmstart=warm_start,
            )
        marginal_errors = np.concatenate([flows.sum(1) - supply, flows.sum(0) - demand])
        if np.linalg.norm(marginal_errors) <= 2 * _TOLERANCE:
            return flows
        if log["niter"] < n_iterations - 1:  # POT stopped on a numerical error
            break
        warm_start = [log[f"log_{side}"] if may_underflow else np.log(log[side]) for side in "uv"]
    raise ValueError(
        f"Sinkhorn's iteration did not converge with entropy={entropy}. Use a larger value, or "
        "entropy=0 for the exact distance, which is also faster."
    )
