"""We override private methods of the Trainer. If transformers renames one, our override is silently never called."""

import importlib
import inspect

import pytest
from transformers import Trainer

from tests.stored import release

OVERRIDDEN = [
    "_clip_grad_norm",
    "_determine_best_metric",
    "_get_dataloader",
    "_get_eval_sampler",
    "_get_train_sampler",
    "_init_training_state",
    "_load_best_model",
    "_load_optimizer_and_scheduler",
    "_push_from_checkpoint",
    "_run_epoch",
    "_save",
    "_save_checkpoint",
    "_save_optimizer_and_scheduler",
    "_save_rng_state",
]


@pytest.fixture(scope="module")
def private_methods():
    """The private methods that pairlab's Trainer subclasses define, as (name, function)."""
    methods = []
    for path in release.module_names():
        for _, cls in inspect.getmembers(importlib.import_module(path), inspect.isclass):
            if cls.__module__ == path and issubclass(cls, Trainer):
                methods += vars(cls).items()
    return [(name, method) for name, method in methods if name.startswith("_") and not name.startswith("__")]


def test_every_override_is_listed(private_methods):
    assert {name for name, _ in private_methods if hasattr(Trainer, name)} == set(OVERRIDDEN)


@pytest.mark.parametrize("name", OVERRIDDEN)
def test_the_trainer_calls_the_override_with_arguments_that_it_takes(private_methods, name):
    assert f"self.{name}" in inspect.getsource(inspect.getmodule(Trainer))
    stock = inspect.signature(getattr(Trainer, name)).parameters
    for override in (method for own_name, method in private_methods if own_name == name):
        signature = inspect.signature(override)
        by_name = signature.bind(**{parameter: parameter for parameter in stock}).arguments
        assert set(by_name) - {"kwargs"} <= set(stock)
        named = [name for name, one in signature.parameters.items() if one.kind is one.POSITIONAL_OR_KEYWORD]
        assert named == list(stock)[: len(named)]
