import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pairlab.training.sampling import EpochSampler


@given(lengths=st.lists(st.integers(1, 99), min_size=1, max_size=200), step=st.integers(1, 20), epoch=st.integers(0, 3))
def test_an_epoch_draws_every_row_once(lengths, step, epoch):
    draws = sorted(EpochSampler(len(lengths), step, 0, lambda: epoch, lengths))
    assert draws == list(range(epoch * len(lengths), (epoch + 1) * len(lengths)))


def test_batches_have_little_padding_and_differ_between_epochs():
    lengths = np.random.default_rng(0).integers(5, 100, 3200)
    epochs = [np.reshape(list(EpochSampler(3200, 16, 0, lambda n=n: n, lengths)), (-1, 16)) % 3200 for n in (0, 1)]
    assert lengths[epochs[0]].max(1).mean() < 1.05 * lengths.mean()
    assert not set(map(frozenset, epochs[0])) & set(map(frozenset, epochs[1]))
