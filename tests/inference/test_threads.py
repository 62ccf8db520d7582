"""Batches that run side by side give what they give in turn, and leave the process's threads as they were."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import pairlab
from pairlab.inference.threads import in_threads
from tests.helpers import sample_rows


@pytest.fixture
def two_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


pytestmark = pytest.mark.usefixtures("two_cores")


def test_each_batch_has_one_core_and_other_threads_keep_all():
    meeting = threading.Barrier(2, timeout=60)

    def compute(number):
        if number in (1, 2):
            meeting.wait()
        return number, torch.get_num_threads()

    assert list(in_threads(compute, range(9))) == [(0, 2), *((number, 1) for number in range(1, 9))]
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 2


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="this build of torch has no MKL")
def test_mkl_is_limited_too():
    *_, settings = in_threads(lambda _: torch.__config__.parallel_info(), range(9))
    assert "mkl_get_max_threads() : 1" in settings


def test_an_error_ends_the_work():
    seen = []

    def compute(number):
        seen.append(number)
        return 1 / (number - 5)

    with pytest.raises(ZeroDivisionError):
        list(in_threads(compute, range(1000)))
    assert max(seen) < 10


def test_vectors_do_not_depend_on_the_number_of_cores(tiny):
    texts = [row["text"] for row in sample_rows("reviews_en.csv")]
    model = pairlab.load(tiny.bert, "cpu")
    side_by_side = model.embed(texts, batch_size=4)
    torch.set_num_threads(1)
    np.testing.assert_allclose(side_by_side, model.embed(texts, batch_size=4), atol=1e-5)
