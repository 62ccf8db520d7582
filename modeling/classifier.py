"""The base of every model that gives labels or scores, with its loss and its pipeline."""

from types import SimpleNamespace
from typing import Any

from torch import Tensor
from transformers import AutoModel, AutoModelForSequenceClassification, TextClassificationPipeline
from transformers.modeling_outputs import SequenceClassifierOutput

from .activations import NO_ACTIVATION
from .adapters import train_head_in_full
from .base import PairlabConfig, PairlabModel
from .encoders import Encoded
from .losses import supervised_loss


class ClassifierConfig(PairlabConfig):
    """The settings that every classifier and scorer has.

    Args:
        positive_label: The class on which binary F1 is measured.
        class_weights: The weight of each class in the loss, in label order.
        score_range: The lowest and highest score. Predictions are clipped to it.
    """

    has_head = True

    positive_label: str | None = None
    class_weights: list[float] | None = None
    score_range: list[float] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        self.update(NO_ACTIVATION)  # or `CrossEncoder` would put a score through a sigmoid
        self.custom_pipelines = {
            "text-classification": {
                "impl": "classifier.ProcessorPipeline",
                "pt": ["AutoModelForSequenceClassification"],
            }
        }


class Classifier(PairlabModel):
    """A model that gives logits. The last `nn.Linear` that a subclass registers must be its output layer.

    Attributes:
        reads_token_types: False if `forward` ignores them.
        packs_sequences: True if it runs a recurrent layer on packed sequences.
    """

    auto_classes = (AutoModelForSequenceClassification, AutoModel)
    reads_token_types = True
    packs_sequences = False

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "peft_config" and hasattr(self, "head"):  # PEFT sets this once it has adapted the layers
            train_head_in_full(self.head, value)
        super().__setattr__(name, value)

    def output(self, logits: Tensor, labels: Tensor | None, encoded: Encoded | None = None) -> SequenceClassifierOutput:
        """Add the loss if there are labels, and the encoder's layers. Predicted scores are clipped to their range."""
        loss = None
        if labels is not None:
            loss = supervised_loss(logits, labels, self.config.class_weights)
        if self.config.score_range and not self.training:
            logits = logits.clamp(*self.config.score_range)
        if encoded is None:
            return SequenceClassifierOutput(loss, logits)
        return SequenceClassifierOutput(loss, logits, encoded.hidden_states, encoded.attentions)


class ProcessorPipeline(TextClassificationPipeline):
    """Runs `pipeline("text-classification")` through the processor, since the stock one knows one tokenizer."""

    _load_processor = True
    _load_tokenizer = False

    def get_iterator(self, *args: Any, **kwargs: Any) -> Any:
        """Batch the inputs. transformers asks a tokenizer how to pad them, and some scorers have none."""
        self.tokenizer: Any = SimpleNamespace(pad_token_id=0, padding_side="right", model_input_names=[])
        try:
            return super().get_iterator(*args, **kwargs)
        finally:
            self.tokenizer = None

    def check_model_type(self, supported_models: Any) -> None:
        """Skip the stock check, which knows only the models that ship with transformers."""

    def preprocess(self, inputs: Any, **kwargs: Any) -> dict[str, Any]:
        if isinstance(inputs, dict):
            texts = [inputs[key] for key in ("text", "text_pair") if inputs.get(key) is not None]
        elif isinstance(inputs, str):
            texts = [inputs]
        else:
            raise ValueError('Give a text, or a pair as {"text": ..., "text_pair": ...}.')
        return {"texts": tuple(texts)}

    def _forward(self, model_inputs: dict[str, Any]) -> Any:
        examples = model_inputs["texts"]
        if isinstance(examples, tuple):  # the pipeline is not batching
            examples = [examples]
        columns = zip(*examples, strict=True)
        return self.model(**self.processor(*columns).to(self.device))
