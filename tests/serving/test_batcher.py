"""Which requests share a batch. A text's length stands for its tokens."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from pairlab.inference.batching import MANY_TEXTS
from pairlab.serving.batcher import Batcher
from tests.serving.running import Pause


def count_tokens(examples):
    return [len(text) for (text,) in examples]


def batches_and_results(*requests, most_tokens=6):
    """Queue requests while the model's thread is busy, and then let it work through them."""
    batches = []

    def compute(examples):
        batches.append([text for (text,) in examples])
        if "!" in batches[-1]:
            raise MemoryError
        return [text.upper() for text in batches[-1]]

    async def run_all(thread):
        thread.submit(busy := Pause(int))
        batcher = Batcher(compute, count_tokens, most_tokens, thread, observe=lambda _: None)
        tasks = [asyncio.create_task(batcher.run([(text,) for text in texts])) for texts in requests]
        await asyncio.sleep(0)
        busy.go.set()
        return await asyncio.wait_for(asyncio.gather(*tasks, return_exceptions=True), 30)

    with ThreadPoolExecutor(1) as thread:
        jobs = asyncio.run(run_all(thread))
    return batches, [getattr(job, "results", type(job)) for job in jobs]


def test_waiting_requests_fill_a_batch_by_tokens():
    batches, results = batches_and_results(["a"], ["bb", "c"], ["dd"], ["e"], ["too long for any"], [""])
    assert batches == [["a", "c", "bb", "dd"], ["e"], ["too long for any"], [""]]
    assert results == [["A"], ["BB", "C"], ["DD"], ["E"], ["TOO LONG FOR ANY"], [""]]


def test_a_large_request_lets_a_small_one_pass():
    batches, results = batches_and_results(["aaa", "bbb", "ccc", "ddd", "eee"], ["f"])
    assert batches == [["aaa", "bbb"], ["f", "ccc"], ["ddd", "eee"]]
    assert results == [["AAA", "BBB", "CCC", "DDD", "EEE"], ["F"]]


def test_a_long_text_is_computed_apart_from_short_ones():
    batches, results = batches_and_results(["a", "b" * 200], ["c"], most_tokens=1000)
    assert batches == [["a", "c"], ["b" * 200]]
    assert results == [["A", "B" * 200], ["C"]]


def test_requests_together_never_count_as_many_texts_to_embed_in_fewer_bits():
    batches, _ = batches_and_results(["a"] * 200, ["b"] * 200, most_tokens=1000)
    assert list(map(len, batches)) == [MANY_TEXTS - 1, 401 - MANY_TEXTS]


def test_a_failing_batch_fails_only_its_own_requests():
    _, results = batches_and_results(["!"], ["aaaaa", "b"], ["cc"])
    assert results == [MemoryError, MemoryError, ["CC"]]
