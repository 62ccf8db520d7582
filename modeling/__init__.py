"""Models and processors: all that a checkpoint needs. Importing this package registers them with the Auto classes."""

from .auto import load_checkpoint, register
from .errors import CheckpointError
from .modeling_bi import BiEncoderConfig, BiEncoderForSequenceClassification
from .modeling_crobi import CrobiConfig, CrobiForSequenceClassification
from .processing_crobi import CrobiProcessor
from .processing_text import BiEncoderProcessor, TextProcessor

register()

__all__ = [
    "BiEncoderConfig",
    "BiEncoderForSequenceClassification",
    "BiEncoderProcessor",
    "CheckpointError",
    "CrobiConfig",
    "CrobiForSequenceClassification",
    "CrobiProcessor",
    "TextProcessor",
    "load_checkpoint",
]
