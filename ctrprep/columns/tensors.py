"""Batches as Paddle tensors. Paddle 3 has no LoD in dynamic mode, so the offsets are tensors of their own."""

from dataclasses import dataclass

from ctrprep.errors import UsageError, suggest
from ctrprep.tamed_paddle import paddle

_COMBINERS = ("sum", "mean", "sqrtn")


@dataclass(frozen=True)
class TensorColumn:
    """A `Column` whose arrays are tensors."""

    values: paddle.Tensor
    lod: paddle.Tensor | None = None
    weights: paddle.Tensor | None = None
    inner_lod: paddle.Tensor | None = None


def pool(
    vectors: paddle.Tensor, lod: paddle.Tensor, weights: paddle.Tensor | None = None, combiner: str = "sum"
) -> paddle.Tensor:
    """Combine `[ids, width]` vectors into `[rows, width]`. A row without ids gives zeros.

    As in TensorFlow, `mean` divides the weighted sum by the sum of the weights, and `sqrtn` by their norm.
    """
    if combiner not in _COMBINERS:
        raise UsageError(f"There is no combiner {combiner!r}.", hint=suggest(combiner, _COMBINERS))
    owners = _owners(vectors, lod)
    scales = paddle.ones_like(owners, vectors.dtype) if weights is None else weights.astype(vectors.dtype)
    scales = scales.unsqueeze(1)
    sums = _sum_by_row(vectors * scales, owners, lod)
    if combiner == "sum":
        return sums
    totals = _sum_by_row(scales if combiner == "mean" else scales * scales, owners, lod)
    totals = paddle.where(totals == 0, paddle.ones_like(totals), totals)
    return sums / (totals if combiner == "mean" else totals.sqrt())


def pad(vectors: paddle.Tensor, lod: paddle.Tensor, length: int) -> tuple[paddle.Tensor, paddle.Tensor]:
    """Each row's first `length` vectors as `[rows, length, width]`, padded with zeros; and their mask."""
    positions = lod[:-1].unsqueeze(1) + paddle.arange(length, dtype="int64")
    mask = positions < lod[1:].unsqueeze(1)
    table = paddle.concat([paddle.zeros([1, vectors.shape[1]], vectors.dtype), vectors])
    return paddle.nn.functional.embedding((positions + 1) * mask.astype("int64"), table), mask


def _owners(vectors: paddle.Tensor, lod: paddle.Tensor) -> paddle.Tensor:
    """The row that each vector belongs to."""
    return paddle.searchsorted(lod[1:], paddle.arange(paddle.shape(vectors)[0], dtype="int64"), right=True)


def _sum_by_row(vectors: paddle.Tensor, owners: paddle.Tensor, lod: paddle.Tensor) -> paddle.Tensor:
    zeros = paddle.zeros([paddle.shape(lod)[0] - 1, vectors.shape[1]], vectors.dtype)
    return paddle.index_add(zeros, owners, 0, vectors)
