"""Load the models that the flags of mining name."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from pairlab.duplicates.arguments import MULTILINGUAL_NLI_MODEL, NLI_MODEL, DuplicateSettings, MineArguments
from pairlab.duplicates.encoding import RecordEncoder, default_encoder
from pairlab.duplicates.judge import warn_of_a_weak_judge
from pairlab.duplicates.veto import Veto
from pairlab.inference.predictor import Predictor

logger = logging.getLogger(__name__)


@dataclass
class Models:
    """The `encoder` that retrieves, and the optional pair model (`judge`) and NLI model (`veto`)."""

    encoder: RecordEncoder
    judge: Predictor | None = None
    veto: Veto | None = None


def _load_retriever_and_judge(args: MineArguments, texts: Sequence[str]) -> tuple[Predictor, Predictor | None]:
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


def load_all_models(args: MineArguments, settings: DuplicateSettings, texts: Sequence[str]) -> Models:
    """Load the encoder for `texts` and any pair model. The NLI model is loaded when a pair first needs it."""
    retriever, judge = _load_retriever_and_judge(args, texts)
    encoder = RecordEncoder(retriever, settings.batch_size)
    if judge:
        warn_of_a_weak_judge(retriever, judge)
    veto = None
    if settings.max_vetoed != 0:
        given = args.nli_model_name_or_path
        veto = Veto(
            given or NLI_MODEL, given or MULTILINGUAL_NLI_MODEL, args.device, args.trust_remote_code, args.dtype
        )
    return Models(encoder, judge, veto)
