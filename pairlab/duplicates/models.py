"""Load the models that the flags of mining name."""

import logging
from collections.abc import Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

from pairlab.duplicates.encoding import RecordEncoder, default_encoder
from pairlab.duplicates.finding import Models
from pairlab.duplicates.veto import Veto
from pairlab.evaluation.decision import FEWEST_ROWS
from pairlab.inference.arguments import NLI_MODEL, DuplicateSettings, MineArguments
from pairlab.inference.predictor import Predictor

logger = logging.getLogger(__name__)

COMPARED_PAIRS = 500


def load_models(args: MineArguments, texts: Sequence[str]) -> tuple[Predictor, Predictor | None]:
    """Load the retriever and the pair model. A plain encoder that is given as the only model is the retriever."""
    judge = None
    if args.model_name_or_path:
        judge = Predictor(args.model_name_or_path, args.device, args.trust_remote_code, dtype=args.dtype)
        if not args.bi_model_name_or_path and all(member.encoder_only for member in judge.members):
            for member in judge.members:
                member.use_prompt(args.prompt)
            return judge, None
    name = args.bi_model_name_or_path or default_encoder(texts)
    logger.info(f"Retrieving with {name}.")
    return Predictor(name, args.device, args.trust_remote_code, prompt=args.prompt, dtype=args.dtype), judge


def _warn_of_a_weak_judge(retriever: Predictor, judge: Predictor) -> None:
    """Warn if the pair model ranks its own validation pairs no better than the retriever's cosine does."""
    records = [record for record in judge.validation() if record["label"] is not None][:COMPARED_PAIRS]
    same = np.array([record["label"] == judge.positive for record in records])
    if judge.positive is None or judge.texts == 1 or len(records) < FEWEST_ROWS or same.all() or not same.any():
        return
    vectors = retriever.embed([text for record in records for text in record["texts"]], normalize=True)
    by_cosine = roc_auc_score(same, (vectors[::2] * vectors[1::2]).sum(1))
    by_model = roc_auc_score(same, [record["probabilities"][judge.positive] for record in records])
    if by_model <= by_cosine:
        logger.warning(
            f"The pair model does not help: on its validation pairs its AUC is {by_model:.2f}, and that of the plain "
            f"cosine {by_cosine:.2f}. Leave it out, or train it on more pairs."
        )


def load_all_models(args: MineArguments, settings: DuplicateSettings, texts: Sequence[str]) -> Models:
    """Load the encoder for `texts` and any pair model. The NLI model is loaded when a pair first needs it."""
    retriever, judge = load_models(args, texts)
    encoder = RecordEncoder(retriever, settings.batch_size)
    if judge:
        _warn_of_a_weak_judge(retriever, judge)
    veto = None
    if settings.max_vetoed:
        name = args.nli_model_name_or_path or NLI_MODEL
        veto = Veto(name, name == NLI_MODEL, args.device, args.trust_remote_code, args.dtype)
    return Models(encoder, judge, veto)
