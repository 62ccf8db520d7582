import platform

import pytest

from tests.helpers import python

HOLES = """import torch
from pairlab import runtime
runtime.tune_process()
runtime.MOST_GROWTH = 10**8
watch = runtime.HeapWatch()
start, blocks = watch.resident(), [torch.ones(5 * 10**6) for _ in range(20)]
del blocks[:-1]
before = watch.resident()
watch()
print(before - start, watch.resident() - start)"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's heap is tuned")
def test_freed_memory_is_kept_until_the_watch_gives_it_back():
    kept, left = map(int, python("-c", HOLES).stdout.split())
    assert kept > 3.5e8 and left < 1e8
