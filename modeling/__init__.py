"""Models and processors: all that a checkpoint needs. Importing this package registers them with the Auto classes."""

import importlib
import pkgutil

from .auto import load_checkpoint
from .errors import CheckpointError
from .modeling_bi import BiEncoderConfig, BiEncoderForSequenceClassification
from .modeling_bigram import BigramConfig, BigramModel
from .modeling_contrastive import SimCSEConfig, SimCSEModel, WeightedContrastConfig, WeightedContrastModel
from .modeling_crnn import CrnnConfig, CrnnForSequenceClassification
from .modeling_crobi import CrobiConfig, CrobiForSequenceClassification
from .modeling_encoder import EncoderClassifierConfig, EncoderForSequenceClassification
from .modeling_fewshot import FewShotConfig, FewShotForSequenceClassification
from .modeling_lexical import LexicalConfig, LexicalModel
from .modeling_lfcn import LfcnConfig, LfcnForSequenceClassification
from .modeling_metric_mlp import MetricMlpConfig, MetricMlpModel
from .modeling_ngd import NgdConfig, NgdModel
from .modeling_regressor import RegressorConfig, RegressorModel
from .modeling_stack import StackConfig, StackModel
from .modeling_tsdae import TsdaeConfig, TsdaeModel
from .processing_crobi import CrobiProcessor
from .processing_fewshot import FewShotProcessor
from .processing_lead import LeadProcessor
from .processing_terms import MetricProcessor, StackProcessor, TermProcessor, WordProcessor
from .processing_text import BiEncoderProcessor, TextProcessor

# A model registers itself when its class is defined, so a new modeling_NAME.py needs no line here.
for _file in pkgutil.iter_modules(__path__):
    if _file.name.startswith("modeling_"):
        importlib.import_module(f".{_file.name}", __name__)

__all__ = [
    "BiEncoderConfig",
    "BiEncoderForSequenceClassification",
    "BiEncoderProcessor",
    "BigramConfig",
    "BigramModel",
    "CheckpointError",
    "CrnnConfig",
    "CrnnForSequenceClassification",
    "CrobiConfig",
    "CrobiForSequenceClassification",
    "CrobiProcessor",
    "EncoderClassifierConfig",
    "EncoderForSequenceClassification",
    "FewShotConfig",
    "FewShotForSequenceClassification",
    "FewShotProcessor",
    "LeadProcessor",
    "LexicalConfig",
    "LexicalModel",
    "LfcnConfig",
    "LfcnForSequenceClassification",
    "MetricMlpConfig",
    "MetricMlpModel",
    "MetricProcessor",
    "NgdConfig",
    "NgdModel",
    "RegressorConfig",
    "RegressorModel",
    "SimCSEConfig",
    "SimCSEModel",
    "StackConfig",
    "StackModel",
    "StackProcessor",
    "TermProcessor",
    "TextProcessor",
    "TsdaeConfig",
    "TsdaeModel",
    "WeightedContrastConfig",
    "WeightedContrastModel",
    "WordProcessor",
    "load_checkpoint",
]
