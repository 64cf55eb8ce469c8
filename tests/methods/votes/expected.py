"""A vote's bound from its voters' predictions, by the public functions alone."""

import numpy as np
from scipy.special import xlogy

from pacbayes import bounds


def statistics(votes, y, masks, weights):
    """Right and wrong are the two classes that the C-bound compares."""
    found = bounds.vote_statistics(votes == y, np.ones(len(y), dtype=bool), masks, weights)
    return found, max(0, xlogy(weights, len(weights) * weights).sum())


def vote_bound(weighting, votes, y, masks, weights, delta):
    (found, kl), m, top = statistics(votes, y, masks, weights), len(weights), weights.argmax()
    errors, count = int(((votes[top] != y) & masks[top]).sum()), int(masks[top].sum())
    if weighting == "best":
        return bounds.binomial_upper(errors, count, delta / m)
    n, drawn = (found.n2, 2) if weighting in ("tandem", "c-bound") else (found.n1, 1)
    confidence = np.log((bounds.xi(n) + n * (weighting == "c-bound")) / delta)
    budget = (drawn * kl + confidence) / n
    if weighting == "tandem":
        bound = min(1, 4 * bounds.kl_upper(found.tandem_loss, budget))
    elif weighting == "c-bound":
        bound = min(
            bounds.c_bound_joint(found.tandem_loss, found.disagreement, kl, n, delta),
            2 * bounds.kl_upper(found.tandem_loss + found.disagreement / 2, budget),
        )
    else:
        bound = bounds.first_order(found.gibbs_risk, kl, n, delta, weights.max())
    if weights.max() > 0.5:
        bound = min(bound, bounds.kl_upper(errors / count, (drawn * np.log(m) + confidence) / n))
    return bound
