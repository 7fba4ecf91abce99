import paddle
import pytest

from ctrprep import UsageError
from ctrprep.prepared.batches import iter_batches
from ctrprep.prepared.dataset import PreparedDataset


def plain(columns):
    return {
        name: {part: (tensor.dtype, tensor.tolist()) for part, tensor in parts.items() if tensor is not None}
        for name, parts in columns.items()
    }


@pytest.mark.parametrize(("workers", "batch_size"), [(0, 2), (2, 2), (3, 7), (3, 1000)])
def test_a_loader_gives_a_ranks_batches_whatever_its_workers(prepared_files, workers, batch_size):
    share = {"shuffle_seed": 1, "rank": 1, "world_size": 2}
    expected = [
        plain({name: vars(column) for name, column in batch.to_paddle().items()})
        for batch in iter_batches(prepared_files, batch_size, **share)
    ]
    dataset = PreparedDataset(prepared_files, batch_size, **share)
    loader = paddle.io.DataLoader(dataset, batch_size=None, num_workers=workers, timeout=60 * bool(workers))

    assert [plain(batch) for batch in loader] == expected
    if batch_size == 2:
        assert any(not batch["tags"]["values"][1] for batch in expected), "no batch has an empty tensor"


def test_senseless_arguments_are_refused_before_any_loader_starts(prepared_files):
    with pytest.raises(UsageError, match="rank"):
        PreparedDataset(prepared_files, 8, rank=2, world_size=2)
