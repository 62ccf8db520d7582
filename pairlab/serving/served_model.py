"""A predictor that many requests share."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from fastapi import HTTPException

from data_utils.rows import has_all_texts
from pairlab.inference.answers import Answer
from pairlab.inference.batching import Example
from pairlab.inference.members import Output, unit
from pairlab.inference.predictor import Predictor
from pairlab.serving.admission import Limits
from pairlab.serving.batcher import Batcher, Result
from pairlab.serving.metrics import Metrics

FORMS = {
    1: 'this model reads single texts. Send one as "text", or several as [["first"], ["second"]].',
    2: 'this model reads pairs. Send one as ["a", "b"], or several as [["a", "b"], ["c", "d"]].',
}


class ServedModel:
    """Checks each request by itself, so that a bad one fails no other, and computes them in batches on one thread.

    A `field` is the name of the inputs in the request, for messages.
    """

    def __init__(self, model: Predictor, limits: Limits, metrics: Metrics) -> None:
        self.model = model
        self.limits = limits
        self.metrics = metrics
        self.thread = ThreadPoolExecutor(1, "model")
        self.vectors = self._batcher("vectors", lambda examples: model.embed([text for (text,) in examples]))
        # A stock classifier takes single texts or pairs, but not both in one call.
        self.answers = {texts: self._batcher("values", model.predict) for texts in (1, 2)}

    def _batcher(self, output: Output, compute: Callable[[list[Example]], Iterable[Result]]) -> Batcher[Result]:
        count_tokens = partial(self.model.members[0].count_tokens, output)
        observe = self.metrics.batch_tokens.observe
        return Batcher(compute, count_tokens, self.limits.max_batch_tokens, self.thread, observe)

    async def _refuse_cut(self, field: str, output: Output, examples: list[Example]) -> None:
        each_text: list[Example] = [(text,) for example in examples for text in example]
        for member in self.model.members:
            read = each_text if member.encoder_only else examples
            if await asyncio.wrap_future(self.thread.submit(member.count_cut, read, output)):
                raise HTTPException(413, f"{field}: a text is longer than the model reads, and truncate is false.")

    async def embed(
        self, field: str, texts: str | list[str], normalize: bool, dimensions: int | None, truncate: bool | None
    ) -> tuple[np.ndarray, int]:
        """Return the first `dimensions` of each text's vector, and the number of tokens that were read."""
        examples: list[Example] = [(texts,)] if isinstance(texts, str) else [(text,) for text in texts]
        self.limits.check_size(field, examples)
        if truncate is False:
            await self._refuse_cut(field, "vectors", examples)
        job = await self.vectors.run(examples)
        vectors = np.stack(job.results)
        if dimensions and dimensions > vectors.shape[1]:
            raise HTTPException(422, f"dimensions: this model's vectors have only {vectors.shape[1]}.")
        vectors = vectors[:, :dimensions]
        return unit(vectors) if normalize else vectors, sum(job.tokens)

    async def predict(self, field: str, examples: list[Example], truncate: bool | None) -> list[Answer]:
        """Return the library's answer for each text or pair."""
        self.limits.check_size(field, examples)
        texts = self.model.texts or len(examples[0])
        for number, example in enumerate(examples):
            if len(example) != texts:
                raise HTTPException(422, f"{field}: {FORMS[texts]}")
            if not has_all_texts(example):
                raise HTTPException(422, f"{field}: input {number} has an empty text.")
        if truncate is False:
            await self._refuse_cut(field, "values", examples)
        return (await self.answers[texts].run(examples)).results
