"""The table of the summary page."""

from statistics import fmean

from pairlab.evaluation.published import CROBI_TABLES
from recipes.tables import crobi, iitk, labelling, relatedness
from recipes.tables.files import Table, figure, stored


def _crobi_rows() -> Table:
    single, _ = CROBI_TABLES["mrpc", "Table 5"]["Sentence-CROBI"]
    bagged, _ = CROBI_TABLES["mrpc", "Table 2"]["Sentence-CROBI ensemble"]
    ensemble = crobi.chosen_ensemble()
    return [
        [
            "Sentence-CROBI: accuracy on MRPC",
            figure("crobi", "paper-cpu/mrpc-crobi", "test_accuracy"),
            f"{single:.1f} in the paper",
        ],
        [
            f"Sentence-CROBI: accuracy of an ensemble of {ensemble['members']}",
            f"{100 * ensemble['mean']['accuracy']:.1f}",
            f"{bagged:.1f} in the paper, with 15",
        ],
    ]


def _iitk_row() -> list[str]:
    ours = figure("str", "paper-cpu/eng-simcse", "test_spearman", scale=1, digits=2)
    published = iitk.TRACKS["simcse"]["IITK"]["eng"]
    return ["IITK: Spearman of SimCSE in English", ours, f"{published:.2f} in the paper"]


def _contrast_row() -> list[str]:
    ours = figure("weighted", "paper-cpu/sst2-64-full", "test_macro_f1")
    control = figure("weighted", "paper-cpu/sst2-64-no-pretraining", "test_macro_f1")
    return ["Weighted contrast: macro-F1 on sst2 from 64 labels", ours, f"{control} without pre-training"]


def _labelling_row() -> list[str]:
    ours = labelling.percent("accuracy-sst2-16", "fewshot", "macro_f1")
    baseline = labelling.percent("accuracy-sst2-16", "baseline", "macro_f1")
    return ["Labelling: macro-F1 on sst2 from 16 labels", ours, f"{baseline} by logistic regression"]


def _duplicates_row() -> list[str]:
    found = stored("duplicates", "quality-amazon_google")
    ours, trigrams = found["default"]["no_labels"]["f1"], found["trigrams"]["f1"]
    return ["Duplicates: F1 on Amazon-Google, without labels", f"{ours:.2f}", f"{trigrams:.2f} by trigram TF-IDF"]


def _stack_row() -> list[str]:
    ours = relatedness.correlation(relatedness.TUNED_STACK, "test_spearman")
    baseline = f"{fmean(relatedness.BASELINE.values()):.3f} by the task's baseline"
    return ["Our relatedness stack: mean Spearman in SemEval's Track A", ours, baseline]


def headlines() -> Table:
    return [
        ["on test data", "ours", "beside"],
        *_crobi_rows(),
        _iitk_row(),
        _contrast_row(),
        _stack_row(),
        _labelling_row(),
        _duplicates_row(),
    ]
