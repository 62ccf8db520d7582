"""Functions of release 0.1 that today's code has no use for, as thin calls to what replaced them.

`pairlab.moved` serves each under its old path. Nothing else imports this module.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from data_utils.arguments import DataArguments
from data_utils.checks import check_data
from data_utils.loading import Data
from modeling.backbones import load_config
from pairlab.jobs.classification import arguments as classification
from pairlab.jobs.classification.job import ClassificationJob
from pairlab.jobs.classification.models import choose_encoder
from pairlab.jobs.methods import Method
from pairlab.jobs.pairs import arguments as pairs
from pairlab.jobs.pairs import models as pair_models
from pairlab.jobs.pairs.job import PairJob
from pairlab.jobs.pretraining import arguments as pretraining
from pairlab.jobs.pretraining.job import PretrainingJob
from pairlab.jobs.relatedness import arguments as relatedness
from pairlab.jobs.relatedness import models as scorer_models
from pairlab.jobs.relatedness.fitting import fine_tune
from pairlab.jobs.relatedness.job import RelatednessJob
from pairlab.jobs.relatedness.scoring import Scorer
from pairlab.jobs.resolver import resolve_method, trained_method
from pairlab.runs.folder import Run
from pairlab.training import supervised
from pairlab.training.heads import Targets
from pairlab.training.steps import Trained
from pairlab.training.tokens import NO_LIMIT, TokenCheck

WITHOUT_PRETRAINED_TOKENIZER = ("pairlab-lexical", "pairlab-ngd", "pairlab-bigram", "pairlab-crnn")

# Resolving methods and defaults


def _trained_name(methods: Mapping[str, Method], name: str | None, trust_remote_code: bool) -> str | None:
    return getattr(trained_method(methods, name, trust_remote_code), "name", None)


def trained_pair_method(name: str, trust_remote_code: bool) -> str | None:
    return _trained_name(pairs.METHODS, name, trust_remote_code)


def trained_text_method(name: str | None, trust_remote_code: bool) -> str | None:
    return _trained_name(classification.METHODS, name, trust_remote_code)


def trained_scorer_method(name: str | None, trust_remote_code: bool) -> str | None:
    return _trained_name(relatedness.METHODS, name, trust_remote_code)


def resolve_pair_models(args: Any, train: bool) -> Any:
    method = resolve_method(pairs.METHODS, args, train)
    return pair_models.choose_encoders(method, args, (pairs.CROSS_ENCODER, pairs.BI_ENCODER), stored={})


def resolve_text_model(args: Any, language: str, train: bool) -> Any:
    return choose_encoder(resolve_method(classification.METHODS, args, train), args, language, stored={})


def resolve_scorer(args: Any, track: str | None, labelled: bool) -> Any:
    method = resolve_method(relatedness.METHODS, args, labelled)
    return scorer_models.choose_encoders(method, args, track, labelled, stored={})


def classification_defaults(given: Any) -> dict[str, Any]:
    return dict(classification.METHODS[given.model or "encoder"].defaults)


def relatedness_defaults(given: Any) -> dict[str, Any]:
    return dict(relatedness.METHODS[given.model or "stack"].defaults)


def pretraining_defaults(given: Any) -> dict[str, Any]:
    method = pretraining.METHODS[given.objective]
    return {name: value for name, value in method.defaults.items() if name not in method.flags}


# Checking tokens


def token_reader(args: Any, default_length: int, apart: bool) -> TokenCheck | None:
    name = args.model_name_or_path or getattr(args, "bi_model_name_or_path", None)
    if not name or load_config(name, args.trust_remote_code).model_type in WITHOUT_PRETRAINED_TOKENIZER:
        return None
    return TokenCheck.for_model(name, args.max_seq_length, default_length, not apart, args.trust_remote_code)


def warn_of_unspelled(tokenizer: Any, rows: Any, name: str) -> None:
    if rows:
        check = TokenCheck(name, tokenizer, NO_LIMIT)
        complete_rows = [{"line": 0, "label": None, **row} for row in rows]
        check.warn(check_data({"texts": complete_rows}, None, check), rows[0].get("language"))  # type: ignore[dict-item]


# Training


def evaluate_and_save(
    run: Run, trainer: Any, model: Any, splits: Any, targets: Targets
) -> tuple[dict[str, float], list[dict[str, Any]]]:
    trained = Trained(trainer, model, {})
    evaluation = supervised.evaluate(trained, splits, targets)
    supervised.save(run, trained, evaluation, targets, splits)
    return evaluation.results, evaluation.predictions.get("test", [])


def train_task(run: Run, model_args: Any, smart: Any, data: Data, reset_output: bool, lessons: Any = None) -> None:
    method = pairs.METHODS[model_args.model]
    job = PairJob(
        method=method, model_args=model_args, args=run.args, data=data, smart=smart, reset_output=reset_output
    )
    job.teacher = lessons
    job.complete(run)


def train_classifier(run: Run, model_args: Any, data: Data, weights: Any) -> tuple[Targets, dict[str, Any]]:
    method = classification.METHODS[model_args.model]
    job = ClassificationJob(method=method, model_args=model_args, args=run.args, data=data, class_weights=weights)
    trained = job.train(*job.build_model())
    scores, _ = evaluate_and_save(run, trained.trainer, trained.model, data.splits, job.targets)
    return job.targets, trained.results | scores


def pretrain(run: Run, method: Any, data: Data) -> None:
    PretrainingJob(method=pretraining.METHODS[method.objective], model_args=method, args=run.args, data=data).complete(
        run
    )


def _scorer_job(args: Any, spec: Any, data: Data, encoding: str | None = None) -> RelatednessJob:
    method = relatedness.METHODS[spec.model]
    return RelatednessJob(
        method=method, model_args=spec, args=args, data=data, data_args=DataArguments(encoding=encoding)
    )


def build_scorer(args: Any, train: Any, rows: Any) -> tuple[Any, Any]:
    model, processor = scorer_models.build_network(args, train)
    warn_of_unspelled(processor.tokenizer, rows, args.model_name_or_path)
    return model, processor


def tune(args: Any, model: Any, processor: Any, data: Data, goes_on: bool) -> Scorer:
    job = _scorer_job(args, relatedness.ScorerArguments(model="regressor"), data)
    return fine_tune(job, model, processor, restored=goes_on)


def count_words(run: Run, spec: Any, rows: Any, encoding: str | None) -> Scorer:
    job = _scorer_job(run.args, spec, Data({"test": rows}, None, None, None), encoding)
    return job.method.build(job, run)


def fit(run: Run, spec: Any, data: Data, encoding: str | None) -> Scorer:
    return _scorer_job(run.args, spec, data, encoding).fit(run)


def cross_validate(run: Run, spec: Any, folds: list[Data], encoding: str | None) -> list[dict[str, Any]]:
    job = _scorer_job(run.args, spec, Data({}, None, None, None), encoding)
    return replace(job, folds=folds).cross_validate(run)
