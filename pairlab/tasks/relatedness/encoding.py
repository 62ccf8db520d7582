"""Run the stack's encoders over many pairs: each sentence once, also across folds, and with the time of each."""

import time
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor

from modeling.modeling_stack import SECOND_ENCODER
from pairlab.inference.caches import SentenceCache

FrozenStates = dict[str, OrderedDict[bytes, Tensor]]  # by encoder, what it has given for each sentence

MOST_BYTES = 2**30  # for each encoder


@contextmanager
def reusing_states(model: Any, states: FrozenStates) -> Iterator[None]:
    """Within the block, the frozen encoders look each sentence up in `states`, and add those that it lacks."""
    poolings = {"bi_encoder": None}  # all of its token states are read
    if model.config.second_pooling:
        poolings[SECOND_ENCODER] = model.config.second_pooling
    for name, pooling in poolings.items():
        known = states.setdefault(name, OrderedDict())
        SentenceCache(getattr(model, name), pooling, known, MOST_BYTES).active = True
    try:
        yield
    finally:
        for name in poolings:
            del getattr(model, name).forward


@contextmanager
def timing_encoders(model: Any) -> Iterator[Counter[str]]:
    """Count the seconds that each encoder runs within the block, under the name of the member that needs it."""
    seconds: Any = Counter()
    encoders = {
        "label_free": model.bi_encoder,
        "cross_encoder": model.cross_encoder,
        SECOND_ENCODER: getattr(model, SECOND_ENCODER, None),
    }
    with ExitStack() as hooks:
        for name, encoder in encoders.items():
            if encoder is None:
                continue

            def start(*_: Any, name: str = name) -> None:
                seconds[name] -= time.perf_counter()

            def stop(*_: Any, name: str = name) -> None:
                seconds[name] += time.perf_counter()

            hooks.enter_context(encoder.register_forward_pre_hook(start))
            hooks.enter_context(encoder.register_forward_hook(stop))
        yield seconds
