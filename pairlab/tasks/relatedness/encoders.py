"""Check a scorer's flags, and choose its encoders."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from modeling.backbones import encoder_config, load_config
from pairlab.errors import UsageError
from pairlab.runs.files import read_record
from pairlab.tasks.methods import refuse_cutting_layers, refuse_flag, refuse_foreign_flags, trained_method
from pairlab.tasks.relatedness.arguments import MASKED_MODEL, SENTENCE_ENCODER, ScorerArguments
from pairlab.tasks.relatedness.methods import METHODS
from pairlab.tasks.relatedness.records import ScorerMethod
from pairlab.tasks.relatedness.tracks import LABEL_FREE_TRACKS, check_allowed

Stored = Mapping[str, Any]


def _refuse_changes(method: ScorerMethod, args: ScorerArguments, stored: Stored) -> None:
    """Refuse the flags that would change a trained scorer, which without training scores is used as it is."""
    record = read_record(args.model_name_or_path) or {"arguments": {}}
    for name in method.flags:
        if name != "frozen" and getattr(args, name) != record["arguments"].get(name):
            refuse_flag(args, name, f"cannot change the trained scorer {args.model_name_or_path}", stored)


def _choose_stack_encoders(
    args: ScorerArguments, frozen: str, labelled: bool, continued: bool, stored: Stored
) -> ScorerArguments:
    name = args.model_name_or_path
    bi_name = args.bi_model_name_or_path
    if labelled and args.cross_encoder is not False:
        if args.siamese is None and continued:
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
    continued = trained_method(METHODS, args) is method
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
    if track in LABEL_FREE_TRACKS or (method.blends and not labelled):
        frozen = MASKED_MODEL
    if method.blends:
        args = _choose_stack_encoders(args, frozen, labelled, continued, stored)
    else:
        args = replace(args, model_name_or_path=args.model_name_or_path or method.encoder or frozen)
    if continued and method.restore:
        refuse_cutting_layers(args, stored)
    for source in filter(None, (args.model_name_or_path, args.bi_model_name_or_path, args.second_model_name_or_path)):
        check_allowed(source, track, args.trust_remote_code)
        encoder_config(source, args.trust_remote_code)
    return args
