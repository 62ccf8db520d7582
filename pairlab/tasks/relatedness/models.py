"""Choose a scorer's encoders, and build the scorers that stand on one of them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from modeling.backbones import encoder_config, load_config
from pairlab.errors import UsageError
from pairlab.runs.files import read_record
from pairlab.tasks.methods import refuse_flag, refuse_foreign_flags
from pairlab.tasks.models import ModelAndProcessor, build_on_encoder, record_max_length
from pairlab.tasks.relatedness.arguments import MASKED_MODEL, METHODS, SENTENCE_ENCODER, ScorerArguments, ScorerMethod
from pairlab.tasks.relatedness.scoring import Rows
from pairlab.tasks.relatedness.tracks import LABEL_FREE_TRACKS, check_allowed
from pairlab.tasks.resolver import continues, refuse_cutting_layers
from pairlab.training.heads import Targets
from pairlab.training.vocabulary import extend_vocabulary

Stored = Mapping[str, Any]


def _refuse_changes(method: ScorerMethod, args: ScorerArguments, stored: Stored) -> None:
    """Refuse the flags that would change a trained scorer, which without training scores is used as it is."""
    record = read_record(args.model_name_or_path) or {"arguments": {}}
    for name in method.flags:
        if name != "frozen" and getattr(args, name) != record["arguments"].get(name):
            refuse_flag(args, name, f"cannot change the trained scorer {args.model_name_or_path}", stored)


def _choose_stack_encoders(args: ScorerArguments, frozen: str, labelled: bool, stored: Stored) -> ScorerArguments:
    name = args.model_name_or_path
    bi_name = args.bi_model_name_or_path
    if labelled and args.cross_encoder is not False:
        if args.siamese is None and continues(METHODS["stack"], METHODS, args):
            args = replace(args, siamese=load_config(str(name), args.trust_remote_code).siamese or None)
        default = frozen if args.siamese else MASKED_MODEL
        return replace(args, model_name_or_path=name or default, bi_model_name_or_path=bi_name or frozen)
    if args.siamese:
        raise UsageError("--siamese tunes an encoder, which needs training scores and no --cross_encoder false.")
    if name and bi_name:
        raise UsageError(
            "A stack has no cross-encoder without training scores, or with --cross_encoder false. "
            "Leave out --model_name_or_path."
        )
    for flag in ("extend_vocabulary", "pooling"):
        if getattr(args, flag):
            refuse_flag(args, flag, "is for the cross-encoder, and this stack has none", stored)
    return replace(
        args,
        model_name_or_path=None,
        bi_model_name_or_path=bi_name or name or frozen,
        bi_num_layers=args.bi_num_layers or args.num_layers,
    )


def choose_encoders(
    method: ScorerMethod, args: ScorerArguments, track: str | None, labelled: bool, stored: Stored
) -> ScorerArguments:
    """Check the scorer's flags, fill in its encoders, and check that they exist and that the track allows them.

    Args:
        method: The resolved method.
        args: The scorer's flags.
        track: SemEval's track, if any.
        labelled: Whether there are training scores.
        stored: The flags of the run that the output folder holds already.
    """
    refuse_foreign_flags(METHODS, method, args, stored)
    if args.drop_stop_words and args.measure in (None, "tfidf"):
        raise UsageError("--drop_stop_words needs --measure dice or jaccard.")
    args = replace(args, model=method.name)
    continued = continues(method, METHODS, args)
    if continued and not labelled:
        _refuse_changes(method, args, stored)
        check_allowed(str(args.model_name_or_path), track, args.trust_remote_code)
        return args
    if not method.has_encoder:
        if args.model_name_or_path:
            raise UsageError(
                f"{method.name} has no encoder, and is counted anew for training. Leave out --model_name_or_path."
            )
        return args

    frozen = SENTENCE_ENCODER
    if track in LABEL_FREE_TRACKS or (method.name == "stack" and not labelled):
        frozen = MASKED_MODEL
    if method.name == "stack":
        args = _choose_stack_encoders(args, frozen, labelled, stored)
    else:
        args = replace(args, model_name_or_path=args.model_name_or_path or method.encoder or frozen)
    if continued and method.restore:
        refuse_cutting_layers(args, stored)
    for source in filter(None, (args.model_name_or_path, args.bi_model_name_or_path, args.second_model_name_or_path)):
        check_allowed(source, track, args.trust_remote_code)
        encoder_config(source, args.trust_remote_code)
    return args


def tuned_part(args: ScorerArguments) -> ScorerMethod:
    """Return the method of the network that is tuned: the scorer itself, or a member of the stack."""
    if args.model != "stack":
        return METHODS[str(args.model)]
    if args.siamese:
        return METHODS["bi"]
    return replace(METHODS["regressor"], pooling="mean")


def restores_network(args: ScorerArguments) -> bool:
    """True if training continues with the whole network of a trained scorer, and not only with its encoder."""
    method = METHODS[str(args.model)]
    return method.restore is not None and not args.frozen and continues(method, METHODS, args)


def build_network(args: ScorerArguments, train: Rows) -> ModelAndProcessor:
    """Build or restore the model of bi, metric_mlp or regressor, or the stack's cross-encoder."""
    method = tuned_part(args)
    if method.restore and restores_network(args):
        model, processor = method.restore(method, args)
        model.config.score_range = None
    else:
        model, processor = build_on_encoder(method, args, Targets(None).settings)
    if args.extend_vocabulary:
        extend_vocabulary(processor.tokenizer, model.encoder, train)
    record_max_length(processor)
    return model, processor
