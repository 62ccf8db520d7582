"""Spread prediction over the processes that `accelerate launch` or `torchrun` has started.

The first process does the whole job: it alone reads and writes files. Whenever a model has several batches to compute,
it sends the others a share. They load each model by its name, on their own card, and wait for more.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from pairlab.errors import PairlabError, UsageError
from pairlab.inference.batching import Example, Item
from pairlab.inference.members import Output
from pairlab.inference.stored_models import load_member
from pairlab.launchers import has_several_machines
from pairlab.runs.checksums import weights_checksum

BATCHES_PER_ROUND = 8  # for each process
PATIENCE = timedelta(days=7)  # the others wait while the first process reads, searches and writes

_process_count = ContextVar("process_count", default=1)


class Worker(Protocol):
    """A model that every process can load, as a `Member` is."""

    @property
    def present_source(self) -> Any:
        """All that it takes to load the model, as a named tuple with its `name`."""

    def compute(
        self, output: Output, sample: Sequence[Any], batches: Sequence[Sequence[Any]], rows: int
    ) -> Iterator[np.ndarray]: ...


Load = Callable[[Any], Worker]


class Share(NamedTuple):
    """Some batches for one process, with the model that is to compute them and the sample to check its precision on."""

    source: Any
    weights: str | None
    output: Output
    sample: Sequence[str | Example]
    batches: Sequence[Sequence[str | Example]]
    job_rows: int


@cache
def _weights(name: str) -> str | None:
    """Identify the weights that this machine has under a model's name. None if there is no other machine."""
    if not has_several_machines():
        return None
    from modeling.hub import used_revision

    return used_revision(name) or weights_checksum(Path(name).expanduser())


def _send_shares(shares: Sequence[Share | None] | None) -> Share | None:
    """Give each process its share, and return this one's. All processes call this, the others with None."""
    import torch.distributed

    received = [None]
    torch.distributed.scatter_object_list(received, shares and list(shares))  # type: ignore[arg-type]
    return received[0]


def _gather(own: Any) -> list[Any]:
    """Collect every process's outputs in the first."""
    import torch.distributed

    gathered = [None] * torch.distributed.get_world_size()
    torch.distributed.gather_object(own, gathered if torch.distributed.get_rank() == 0 else None)
    return gathered


def _compute_share(get_member: Load, share: Share) -> list[np.ndarray] | PairlabError:
    """Return the outputs of each batch. A user's mistake is returned too, for the first process to report once."""
    try:
        return list(get_member(share.source).compute(share.output, share.sample, share.batches, share.job_rows))
    except PairlabError as error:
        return error


def compute_batches(
    member: Worker, output: Output, sample: Sequence[Item], batches: Sequence[Sequence[Item]], job_rows: int = 0
) -> Iterator[np.ndarray]:
    """Yield the member's output for each batch, in order, from as many processes as there are.

    `job_rows` is the size of the job, if the batches are not all of it.
    """
    count = _process_count.get()
    rows = job_rows or sum(map(len, batches))
    if count == 1 or len(batches) == 1:
        yield from member.compute(output, sample, batches, rows)
        return
    source = member.present_source
    weights = _weights(source.name)
    for start in range(0, len(batches), count * BATCHES_PER_ROUND):
        part = batches[start : start + count * BATCHES_PER_ROUND]
        shares = [Share(source, weights, output, sample, part[rank::count], rows) for rank in range(count)]
        _send_shares(shares)
        outputs = _gather(_compute_share(lambda _: member, shares[0]))
        for own in outputs:
            if isinstance(own, PairlabError):
                raise own
        for number in range(len(part)):
            yield outputs[number % count][number // count]


def _serve(load: Load) -> None:
    """Compute shares for the first process, until it sends None."""
    loaded = cache(load)
    while share := _send_shares(None):
        if _weights(share.source.name) != share.weights:
            raise UsageError(f"{share.source.name} is missing here, or is not the model of machine 0. Copy that one.")
        _gather(_compute_share(loaded, share))


def run_on_all_processes(job: Callable[[], None], load: Load = load_member) -> None:
    """Run `job` in the first process, and let any others `load` its models and compute its batches."""
    count = int(os.environ.get("WORLD_SIZE", "1"))
    if count == 1 or "RANK" not in os.environ:
        job()
        return
    import torch.distributed
    from accelerate.utils import patch_environment

    if torch.cuda.is_available():  # from here on, "cuda" means this process's card
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
    torch.distributed.init_process_group("gloo", timeout=PATIENCE)
    if torch.distributed.get_rank() > 0:
        _serve(load)
    else:
        token = _process_count.set(count)
        try:
            with patch_environment(world_size=1, local_rank=-1):  # or `TrainingArguments` would wait for the others
                job()
        finally:
            _process_count.reset(token)
            # Any other error may have come in mid-exchange. The launcher then ends the other processes.
            if sys.exception() is None or isinstance(sys.exception(), PairlabError):
                _send_shares([None] * count)
    torch.distributed.destroy_process_group()
