"""The flags of run_str.py, their defaults, and the tracks' rule on encoders."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from modeling.backbones import encoder_config, load_config
from modeling.sentence_encoder import stored_pooling
from pairlab.evaluation.records import RUN_FILE, read_json
from pairlab.training.arguments import BackboneArguments, flag, require_positive
from pairlab.training.errors import UsageError

MASKED_MODEL = "FacebookAI/xlm-roberta-base"
SENTENCE_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PAPER_REGRESSOR = "google-bert/bert-base-multilingual-cased"
PAIR_LENGTH, SENTENCE_LENGTH = 256, 128
COUNTING = ("lexical", "ngd", "bigram")
# Flags that only some methods take. The others refuse them.
OWN_FLAGS = {
    **dict.fromkeys(("measure", "drop_stop_words"), ("lexical",)),
    **dict.fromkeys(("corpus_files", "max_vocabulary", "export_bigrams"), ("ngd", "bigram")),
    **dict.fromkeys(("bi_model_name_or_path", "bi_num_layers", "cross_encoder", "siamese"), ("stack",)),
    **dict.fromkeys(("num_layers", "pooling", "max_seq_length"), ("bi", "metric_mlp", "regressor", "stack")),
    "frozen": ("bi",),
    "extend_vocabulary": ("regressor", "stack"),
}
TUNED_NAME = re.compile(
    r"labse|sbert|simcse|sentence|paraphrase|cross-encoder|(?<![a-z])(e5|gte|bge|[a-z]?nli|stsb?)(?![a-z])"
)


@dataclass
class ScorerArguments(BackboneArguments):
    model: Literal["stack", "lexical", "ngd", "bigram", "bi", "metric_mlp", "regressor"] | None = flag(
        None, "The method: stack, or that of a given run folder."
    )
    bi_model_name_or_path: str | None = flag(None, "The stack's frozen encoder.")
    bi_num_layers: int | None = flag(None, "Its first layers to use: all of a sentence encoder, else a third.")
    cross_encoder: bool | None = flag(None, "Train the stack's cross-encoder, where there are scores (true).")
    siamese: bool | None = flag(None, "Tune a bi-encoder in that cross-encoder's place, which suits short training.")
    measure: Literal["tfidf", "dice", "jaccard"] | None = flag(None, "What lexical computes (tfidf).")
    drop_stop_words: bool | None = flag(None, "Leave stop words out of dice and jaccard.")
    corpus_files: list[str] | None = flag(None, "Plain text for ngd and bigram to count, beside the pairs' own.")
    max_vocabulary: int | None = flag(None, "The commonest words that ngd and bigram count (50000).")
    export_bigrams: bool | None = flag(None, "Write the counts to bigrams.tsv in the run folder.")
    frozen: bool | None = flag(None, "Do not tune bi on the scores.")
    extend_vocabulary: bool | None = flag(None, "Add the words and characters that the tokenizer cannot spell.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "bi_num_layers", "max_vocabulary")


@dataclass
class TrackArguments:
    track: Literal["a", "b", "c", "A", "B", "C"] | None = flag(None, "A track of SemEval-2024 Task 1.")
    language: list[str] | None = flag(None, "The track's languages (all), or the language of your own files.")
    folds: int | None = flag(None, "Also cross-validate on the training pairs, in so many folds.")
    group_folds: bool = flag(False, "Keep all pairs that share a sentence in one fold.")

    def __post_init__(self) -> None:
        self.track = self.track and self.track.lower()  # type: ignore[assignment]
        if self.group_folds and self.folds is None:
            raise UsageError("--group_folds needs --folds.")
        if not self.track and self.language and (len(self.language) > 1 or self.language == ["all"]):
            raise UsageError("Several languages need --track a, b or c.")


def trained_method(name: str | None, trust_remote_code: bool) -> str | None:
    """Which method's scorer `name` holds; None for a plain encoder."""
    config = load_config(name, trust_remote_code) if name else None
    if config is None or config.num_labels != 1 or not config.model_type.startswith("pairlab-"):
        return None
    method = config.model_type.removeprefix("pairlab-").replace("-", "_")
    return method if method in (*COUNTING, "bi", "metric_mlp", "regressor", "stack") else None


def saw_labels(name: str, trust_remote_code: bool) -> bool:
    """Whether an encoder was tuned on labelled pairs: by its run record, its files, or else its name."""
    folder = Path(name).parent if Path(name).name == "encoder" else Path(name)
    if (folder / RUN_FILE).is_file():
        record = read_json(folder / RUN_FILE)
        labelled = record["data"].get("train", {}).get("uses_labels", "train" in record["data"])
        sources = [record["arguments"].get(f"{part}model_name_or_path") for part in ("", "bi_", "guide_")]
        return labelled or any(saw_labels(source, trust_remote_code) for source in sources if source)
    if TUNED_NAME.search((Path(name).name if Path(name).is_dir() else name).lower()):
        return True
    classifier = "Classification" in str(load_config(name, trust_remote_code).architectures)
    return classifier or stored_pooling(name) is not None


def resolve_scorer(args: ScorerArguments, track: str | None, labelled: bool) -> ScorerArguments:
    """Fill in the defaults that depend on method and track, and check the models before any is loaded."""
    name, bi_name, trust = args.model_name_or_path, args.bi_model_name_or_path, args.trust_remote_code
    trained = trained_method(name, trust)
    method: Any = args.model or trained or "stack"
    for option, methods in OWN_FLAGS.items():
        if getattr(args, option) is not None and method not in methods:
            raise UsageError(f"--{option} is for --model {' or '.join(methods)}. Leave it out.")
    if args.drop_stop_words and args.measure in (None, "tfidf"):
        raise UsageError("--drop_stop_words needs --measure dice or jaccard.")
    reused = trained == method and not labelled
    if method in COUNTING and name and not reused:
        raise UsageError(f"{method} has no encoder, and is counted anew for training. Leave out --model_name_or_path.")
    if method in ("metric_mlp", "regressor") and not (labelled or reused):
        raise UsageError(
            f"{method} learns from scores, and there are none here. Give --train_file, or use --model stack."
        )
    frozen = SENTENCE_ENCODER if track not in ("b", "c") and (labelled or method != "stack") else MASKED_MODEL
    if method == "stack" and not reused:
        if labelled and args.cross_encoder is not False:
            name, bi_name = name or (frozen if args.siamese else MASKED_MODEL), bi_name or frozen
        elif args.siamese:
            raise UsageError("--siamese tunes an encoder, which needs training scores and no --cross_encoder false.")
        elif name and bi_name:
            raise UsageError("This stack has no cross-encoder. Leave out --model_name_or_path.")
        else:
            name, bi_name = None, bi_name or name or frozen
            args = replace(args, bi_num_layers=args.bi_num_layers or args.num_layers)
    elif method not in COUNTING:
        name = name or (PAPER_REGRESSOR if method == "regressor" else frozen)
    for source in filter(None, (name, bi_name)):
        if track in ("b", "c") and saw_labels(source, trust):
            raise UsageError(
                f"Track {track.upper()} allows no model that has learnt from labelled pairs, as {source} has. "
                f"Name a masked language model such as {MASKED_MODEL}, or a label-free pre-training run of one."
            )
        if not reused:
            encoder_config(source, trust)
    return replace(args, model=method, model_name_or_path=name, bi_model_name_or_path=bi_name)
