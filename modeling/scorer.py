"""The base of the models that compute one relatedness score, which a last linear layer puts on the data's scale."""

from typing import Any

from torch import Tensor, nn
from transformers import initialization as init
from transformers.modeling_outputs import SequenceClassifierOutput

from .classifier import Classifier, ClassifierConfig


class ScorerConfig(ClassifierConfig):
    def __post_init__(self, **kwargs: Any) -> None:
        self.id2label = {0: "score"}
        self.label2id = {"score": 0}
        self.problem_type = "regression"
        super().__post_init__(**kwargs)


class Scale(nn.Linear):
    def __init__(self) -> None:
        super().__init__(1, 1)


class Scorer(Classifier):
    """A model that computes one score. A subclass registers `self.scale = Scale()` last; it starts as the identity."""

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, Scale):
            init.ones_(module.weight)

    def scored(self, scores: Tensor, labels: Tensor | None) -> SequenceClassifierOutput:
        """Put raw scores on the data's scale, and add the loss if there are labels."""
        return self.output(self.scale(scores[:, None]), labels)
