"""The flags of predicting and exporting."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from data_utils.arguments import flag

PROMPT_HELP = "A sentence encoder's prefix for each text, such as 'query: ' for E5. Default: its stored default prompt."
DTYPE_HELP = "Fewer bits are checked on your rows first. auto is half on CUDA, and on a CPU embeds many texts in fewer."
Dtype = Literal["auto", "float32", "half", "int8"]


@dataclass
class PredictArguments:
    """The model to predict with, and how."""

    always_needs_torch: ClassVar[bool] = False  # so the process is tuned only once a PyTorch model is loaded

    model_name_or_path: list[str] | None = flag(
        None, "The model: a run folder, an ONNX folder, an ensemble's folder or a Hub name. Several are averaged."
    )
    both_orders: bool = flag(False, "Average over both orders of a pair, so that swapping its texts changes nothing.")
    plain: bool = flag(False, "Ignore the model's temperature and threshold, as the run's own predictions do.")
    threshold: float | None = flag(
        None, "Predict the positive class from this probability on. Default: the model's own threshold."
    )
    review_below: float | None = flag(
        None, "Add a column `review`, which is true where the predicted class is less likely than this."
    )
    batch_size: int | None = flag(None, "The most rows in a batch; on a GPU, so many times 256 tokens. Default: 32.")
    device: str | None = flag(None, "The device to run on, such as cpu or cuda:1. Default: a GPU if there is one.")
    trust_remote_code: bool = flag(False, "Allow a model to run the code that comes with it.")
    fast_path: bool = flag(True, "Skip padding on a CPU, and encode a repeated sentence once.")
    prompt: str | None = flag(None, PROMPT_HELP)
    dtype: Dtype = flag("auto", DTYPE_HELP)


@dataclass
class ExportArguments:
    """The model to export, and how."""

    model_name_or_path: str | None = flag(None, "The model: a run folder, a stock classifier or a sentence encoder.")
    output_dir: str | None = flag(None, "The folder to write. It must be new or empty.")
    int8: bool = flag(False, "Store weights in 8 bits: a quarter of the size, and faster on a CPU.")
    max_checked_rows: int = flag(
        2000, "Compare with PyTorch on this many rows of --input_file, or else of the run's test or validation data."
    )
    trust_remote_code: bool = flag(False, "Allow a model to run the code that comes with it.")
    prompt: str | None = flag(None, PROMPT_HELP)
