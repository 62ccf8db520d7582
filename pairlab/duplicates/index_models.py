"""Load the models for an index, whose encoder must give the vectors that it holds."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pairlab.duplicates.arguments import DuplicateSettings, MineArguments
from pairlab.duplicates.encoding import RecordEncoder
from pairlab.duplicates.layout import IndexSettings
from pairlab.duplicates.models import Models, load_all_models
from pairlab.duplicates.store import Store
from pairlab.inference.errors import InferenceError

SAME_ENCODER = 0.999  # the least cosine of the reference text's vector, then and now


def is_its_encoder(about: IndexSettings, encoder: RecordEncoder) -> bool:
    then, now = np.array(about["reference_vector"]), encoder.reference_vectors[0]
    return then.shape == now.shape and then @ now >= SAME_ENCODER


def models_of(store: Store, args: MineArguments, settings: DuplicateSettings) -> Models:
    """Load the models for an index, and refuse an encoder that does not give its vectors."""
    about, folder = store.settings, store.path.parent
    names = [os.path.expanduser(name) for name in about["encoder"]]  # noqa: PTH111 (a Hub name is no path)
    remedy = "Name that encoder with --bi_model_name_or_path, or build another index."
    if not args.bi_model_name_or_path and any(Path(name).is_absolute() and not Path(name).exists() for name in names):
        raise InferenceError(f"The index {folder} was built with {', '.join(names)}, which is gone. {remedy}")
    prompt = about["prompt"] if args.prompt is None else args.prompt
    encoder: Any = args.bi_model_name_or_path or (names[0] if len(names) == 1 else names)  # several are an ensemble
    models = load_all_models(replace(args, bi_model_name_or_path=encoder, prompt=prompt), settings, [])
    if not is_its_encoder(about, models.encoder):
        raise InferenceError(
            f"The index {folder} was built with {', '.join(names)}, and the encoder or its prompt has changed since. "
            + remedy
        )
    return models
