"""The two records that all of relatedness shares: a method, and a run."""

from collections.abc import Callable
from dataclasses import dataclass, field

from data_utils.loading import Data
from pairlab.runs.folder import Run
from pairlab.tasks.methods import Method, ModelAndProcessor
from pairlab.tasks.models import build_on_encoder
from pairlab.tasks.relatedness.arguments import ScorerArguments, TrackArguments
from pairlab.tasks.relatedness.encoding import FrozenStates
from pairlab.tasks.relatedness.scoring import Rows, Scorer
from pairlab.tasks.setup import Setup
from pairlab.training.supervised import validation_rows


@dataclass(kw_only=True)
class ScorerMethod(Method):
    """A method of relatedness. `build` makes its network on a pretrained encoder, if it has one.

    Attributes:
        fit: Makes the scorer, given the run and the network, if a Trainer has fine-tuned one.
        encoder: Its default encoder, if that is not the sentence encoder that the track allows.
        tunes_encoder: True if training scores fine-tune its encoder.
        counts_texts: True if it counts the texts of every split, test included.
        blends: True if it blends several members, of which the fine-tuned network is one.
    """

    fit: Callable[[Run, "ScorerSetup", Scorer | None], Scorer]
    build: Callable[..., ModelAndProcessor] = build_on_encoder
    scores_only: bool = True
    needs_labels: bool = False
    encoder: str | None = None
    tunes_encoder: bool = True
    counts_texts: bool = False
    blends: bool = False


@dataclass(kw_only=True)
class ScorerSetup(Setup):
    """A run on relatedness.

    Attributes:
        network: The method of the network that is trained: the scorer itself, or a member of the stack.
        continues: True if `--model_name_or_path` is a trained scorer of the method.
        folds: The data of each cross-validation fold.
        frozen_states: What the stack's frozen encoders have computed, which the folds share.
    """

    method: ScorerMethod
    model_args: ScorerArguments
    track_args: TrackArguments
    network: ScorerMethod
    continues: bool
    folds: list[Data]
    frozen_states: FrozenStates = field(default_factory=dict)

    @property
    def validation_rows(self) -> Rows:
        """The labelled validation rows that fitting may read: none without training rows."""
        if not self.train_rows:
            return []
        return validation_rows(self.data.splits) or []

    @property
    def makes_new_model(self) -> bool:
        """False if a trained scorer is only run as it is."""
        return bool(self.train_rows) or not self.continues

    @property
    def trains_network(self) -> bool:
        """True if a Trainer will take steps."""
        return bool(self.train_rows and self.model_args.model_name_or_path and not self.model_args.frozen)

    @property
    def tunes_encoder(self) -> bool:
        """True if those steps change a pretrained encoder."""
        return self.trains_network and self.method.tunes_encoder

    @property
    def restores_network(self) -> bool:
        """True if training continues with the whole network of a trained scorer, and not only with its encoder."""
        return self.continues and self.method.restore is not None and not self.model_args.frozen
