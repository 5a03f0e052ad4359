"""DINE's loss and its gradient, which see a batch only through a few sums.

For H of n rows and K columns, with s its column sums, p = s / sum(s) and O = (s s') * (H' H):

    reconstruction = mean((H W1 + b1 - X) ** 2)
    size           = ln K + sum_d p_d ln(p_d + 1e-15)
    orthogonality  = mean((O / |O|_F - I / sqrt(K)) ** 2)

The size uses s itself, as the authors' code does; their paper's wording would square it.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

_TINY = 1e-15


class Losses(NamedTuple):
    reconstruction: float
    size: float
    orthogonality: float


class Gradient(NamedTuple):
    """The loss changes with W1 by `decoder`, and with H by [H X] @ `by_columns` + `offset`."""

    decoder: Tensor
    by_columns: Tensor
    offset: Tensor


def losses(hidden: Tensor, clean: Tensor, rebuilt: Tensor) -> Losses:
    """Return the three terms for H, X and the reconstruction of X."""
    return Losses(float((rebuilt - clean).square().mean()), *overlap_losses(hidden.sum(0), hidden.T @ hidden))


def overlap_losses(sizes: Tensor, gram: Tensor) -> tuple[float, float]:
    """Return size and orthogonality from s and H' H."""
    width, shares = len(sizes), sizes / sizes.sum()
    overlap = torch.outer(shares, shares) * gram
    apart = overlap / overlap.norm() - torch.eye(width, dtype=gram.dtype, device=gram.device) / math.sqrt(
        width
    )
    return math.log(width) + float(shares @ (shares + _TINY).log()), float(apart.square().mean())


def gradient(rows: int, sums: Tensor, products: Tensor, decoder: Tensor) -> Gradient:
    """Differentiate the sum of the three terms, given the column sums of [H X] and H' [H X].

    b1 is taken at its best value for the batch, the mean of X - H W1.
    """
    width = len(decoder)
    sizes, gram, all_sizes = sums[:width], products[:, :width], float(sums[:width].sum())

    # H W1 - X = [H X] @ to_error, and centring it puts b1 in.
    to_error = torch.cat([decoder, -torch.eye(width, dtype=decoder.dtype, device=decoder.device)])
    mean_error, per_entry = sums @ to_error / rows, 2 / (rows * width)
    by_decoder = torch.addr(products @ to_error, sizes, mean_error, beta=per_entry, alpha=-per_entry)
    by_columns = (to_error @ decoder.T).mul_(per_entry)

    # O's scale cancels, so p may stand in for s. With U = O / |O|, the term is 2 (1 - tr U / sqrt K) / K^2.
    shares = sizes / all_sizes
    pair_shares = torch.outer(shares, shares)
    overlap = pair_shares * gram
    norm = float(overlap.norm())
    factor = 2 / (width**2.5 * norm)
    by_overlap = overlap.mul_(factor * float(overlap.trace()) / norm**2)
    by_overlap.diagonal().sub_(factor)
    by_columns[:width].addcmul_(by_overlap, pair_shares, value=2)

    # The size term's derivative also has a constant part, which drops out because the shares sum to 1.
    by_shares = torch.addmv((shares + _TINY).log_(), by_overlap * gram, shares, alpha=2)
    by_shares -= by_shares @ shares
    offset = torch.addmv(by_shares, decoder, mean_error, beta=1 / all_sizes, alpha=-per_entry)
    return Gradient(by_decoder, by_columns, offset)
