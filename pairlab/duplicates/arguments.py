"""The flags of mining."""

from dataclasses import dataclass

from data_utils.arguments import flag
from pairlab.inference.arguments import DTYPE_HELP, PROMPT_HELP, Dtype
from pairlab.inference.errors import InferenceError

NLI_MODEL = "cross-encoder/nli-deberta-v3-small"
MULTILINGUAL_NLI_MODEL = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"


@dataclass
class MineArguments:
    """The models and the further files of a mining job."""

    model_name_or_path: list[str] | None = flag(
        None, "A trained pair model that decides doubtful pairs, or several to average. Default: none."
    )
    bi_model_name_or_path: str | None = flag(
        None, "The sentence encoder that retrieves candidates. Default: an English or a multilingual MiniLM."
    )
    against_file: str | None = flag(None, "Look for each row's duplicate in this file, instead of among the rows.")
    against_text_column: list[str] | None = flag(
        None, "The columns of --against_file, in the order of --text_columns. Default: as in the input."
    )
    against_sheet: str | None = flag(None, "The sheet of --against_file. Default: the first.")
    pairs_file: str | None = flag(None, "Where to write the scored pairs. Default: NAME_pairs, next to --output_file.")
    unique_file: str | None = flag(
        None, "Also write the input without its duplicates here: one row of each group, or the rows without a match."
    )
    device: str | None = flag(None, "The device to run on, such as cpu or cuda:1. Default: a GPU if there is one.")
    trust_remote_code: bool = flag(False, "Allow a model to run the code that comes with it.")
    prompt: str | None = flag(None, PROMPT_HELP)
    id_column: str | None = flag(
        None, "The column of unique ids, by which an index replaces records. Default: found by its name."
    )
    within: str | None = flag(None, "Compare only rows that have the same value in this column, such as a product.")
    verdicts_file: str | None = flag(
        None, "A table with yes or no under verdict. Review sheets beside the output are always read."
    )
    review: bool = flag(False, "First judge pairs on a page in your browser. Needs the extra named serve.")
    index_dir: str | None = flag(None, "Keep the searched rows and their vectors here, or search those that are here.")
    add_to_index: bool = flag(False, "Add the rows to the index, and check each against those before it.")
    nli_model_name_or_path: str | None = flag(
        None, "The model that vetoes contradictions in prose. Default: an English or a multilingual DeBERTa."
    )
    dtype: Dtype = flag("auto", DTYPE_HELP)


@dataclass
class DuplicateSettings:
    """The thresholds and limits of `pairlab mine`."""

    threshold: float | None = flag(
        None, "The pair model's threshold, in place of its own. Without a model: decide by this cosine alone."
    )
    min_cosine: float | None = flag(
        None, "Below this cosine, reject a pair without the pair model. Default: from its validation data, else 0.65."
    )
    sure_cosine: float | None = flag(
        None, "Above this cosine, accept a pair without the pair model. Default: from its validation data, else 0.97."
    )
    neighbours: int = flag(10, "The most candidates to retrieve for each text.")
    max_reranked: int | None = flag(
        None, "The most pairs that the pair model scores. Default: 20000, or a third of the texts if that is more."
    )
    both_orders: bool = flag(False, "Score each pair in both orders, at twice the cost.")
    exact_search: bool = flag(False, "Compare every text with every other, however many there are.")
    batch_size: int = flag(64, "Texts or pairs in one batch; on a GPU, so many times 256 tokens.")
    min_score: float = flag(0.5, "A pair is a duplicate from this probability on. Raise it for fewer wrong merges.")
    top_k: int | None = flag(None, "List each row's likeliest duplicates in the pairs file, whatever their scores.")
    compare_numbers: bool = flag(True, "Count differing numbers, versions and codes against a pair.")
    one_to_one: bool = flag(False, "Match each row of --against_file with at most one row of the input.")
    max_vetoed: int | None = flag(
        None, "The most pairs that the NLI model checks; any others are left for review. 0 turns the check off."
    )
    review_pairs: int = flag(50, "How many doubtful pairs to put on the review sheet; 0 for no sheet.")

    def __post_init__(self) -> None:
        if self.neighbours < 1 or self.batch_size < 1 or (self.max_reranked or 0) < 0:
            raise InferenceError("--neighbours and --batch_size must be at least 1, and --max_reranked at least 0.")
        low = -1 if self.min_cosine is None else self.min_cosine
        high = 1 if self.sure_cosine is None else self.sure_cosine
        if not -1 <= low <= high <= 1:
            raise InferenceError("--min_cosine and --sure_cosine lie from -1 to 1, in that order.")
        if not 0 < self.min_score <= 1:
            raise InferenceError("--min_score must be above 0, and at most 1.")
        if min(self.max_vetoed or 0, self.review_pairs) < 0 or (self.top_k is not None and self.top_k < 1):
            raise InferenceError("--top_k must be at least 1, and --max_vetoed and --review_pairs at least 0.")
