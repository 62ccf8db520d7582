"""Models and processors: all that a checkpoint needs. Importing this package registers them with the Auto classes."""

from .auto import load_checkpoint, register
from .errors import CheckpointError
from .modeling_bi import BiEncoderConfig, BiEncoderForSequenceClassification
from .modeling_contrastive import SimCSEConfig, SimCSEModel, WeightedContrastConfig, WeightedContrastModel
from .modeling_crnn import CrnnConfig, CrnnForSequenceClassification
from .modeling_crobi import CrobiConfig, CrobiForSequenceClassification
from .modeling_encoder import EncoderClassifierConfig, EncoderForSequenceClassification
from .modeling_lfcn import LfcnConfig, LfcnForSequenceClassification
from .modeling_tsdae import TsdaeConfig, TsdaeModel
from .processing_crobi import CrobiProcessor
from .processing_lead import LeadProcessor
from .processing_text import BiEncoderProcessor, TextProcessor

register()

__all__ = [
    "BiEncoderConfig",
    "BiEncoderForSequenceClassification",
    "BiEncoderProcessor",
    "CheckpointError",
    "CrnnConfig",
    "CrnnForSequenceClassification",
    "CrobiConfig",
    "CrobiForSequenceClassification",
    "CrobiProcessor",
    "EncoderClassifierConfig",
    "EncoderForSequenceClassification",
    "LeadProcessor",
    "LfcnConfig",
    "LfcnForSequenceClassification",
    "SimCSEConfig",
    "SimCSEModel",
    "TextProcessor",
    "TsdaeConfig",
    "TsdaeModel",
    "WeightedContrastConfig",
    "WeightedContrastModel",
    "load_checkpoint",
]
