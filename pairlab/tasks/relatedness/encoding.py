"""Run the stack's encoders over many pairs: each sentence once, also across folds, and with the time of each."""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from torch import Tensor

from modeling.modeling_stack import SECOND_ENCODER, StackModel
from pairlab.inference.caches import SentenceCache

FrozenStates = dict[str, OrderedDict[bytes, Tensor]]  # by encoder, what it has given for each sentence

MOST_BYTES = 2**30  # for each encoder


@contextmanager
def reusing_states(model: StackModel, states: FrozenStates) -> Iterator[None]:
    """Within the block, the frozen encoders look each sentence up in `states`, and add those that it lacks."""
    poolings = {"bi_encoder": None}  # all of its token states are read
    if model.config.second_pooling:
        poolings[SECOND_ENCODER] = model.config.second_pooling
    encoders = {name: getattr(model, name) for name in poolings}
    for name, encoder in encoders.items():
        known = states.setdefault(name, OrderedDict())
        setattr(model, name, SentenceCache(encoder, poolings[name], known, MOST_BYTES))
    try:
        yield
    finally:
        for name, encoder in encoders.items():
            setattr(model, name, encoder)


@contextmanager
def timing_encoders(model: StackModel) -> Iterator[dict[str, float]]:
    """Count the seconds that each encoder runs within the block, under the name of the member that needs it."""
    seconds: dict[str, float] = defaultdict(float)
    encoders = {
        "label_free": model.bi_encoder,
        "cross_encoder": model.cross_encoder,
        SECOND_ENCODER: getattr(model, SECOND_ENCODER, None),
    }
    with ExitStack() as hooks:
        for name, encoder in encoders.items():
            if encoder is None:
                continue

            def start(*_: object, name: str = name) -> None:
                seconds[name] -= time.perf_counter()

            def stop(*_: object, name: str = name) -> None:
                seconds[name] += time.perf_counter()

            hooks.enter_context(encoder.register_forward_pre_hook(start))
            hooks.enter_context(encoder.register_forward_hook(stop))
        yield seconds
