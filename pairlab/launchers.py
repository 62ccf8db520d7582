"""End a command on all its machines when it fails on one.

Each machine has a launcher, which ends only its own processes. The others would wait for half an hour, or for ever.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NoReturn

from pairlab.errors import Interrupted, PairlabError, UsageError

if TYPE_CHECKING:
    from torch.distributed import Store

POLL_SECONDS = 1
FAILURE = "failure"
LOST = "A machine has stopped, or cannot be reached. Run the same command again on each; training resumes."
# gloo and NCCL tell of a lost process in these words.
CONNECTION_ERRORS = ("closed by peer", "reset by peer", "broken pipe", "remote process exited")
WORLD_SIZES = ("WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")  # torchrun's, and each MPI's


def has_several_machines() -> bool:
    """True if this process was started by one of several launchers."""
    return int(os.environ.get("GROUP_WORLD_SIZE", "1")) > 1


def machine_name() -> str:
    """Name this machine by its `--machine_rank`."""
    return f"machine {os.environ.get('GROUP_RANK', '0')}"


def refuse_unjoined_launch() -> None:
    """Refuse accelerate's `MULTI_CPU` on several machines without MPI, where each would do the whole job alone."""
    is_on_cpus = os.environ.get("ACCELERATE_USE_CPU") == "True"
    names_a_first_machine = os.environ.get("MASTER_ADDR", "127.0.0.1") != "127.0.0.1"  # accelerate's own default
    if is_on_cpus and names_a_first_machine and os.environ.keys().isdisjoint(WORLD_SIZES):
        raise UsageError(
            "With --cpu or MULTI_CPU, accelerate does not join the machines, so each would run alone. Launch with "
            "--config_file recipes/accelerate/multi_node.yaml --num_processes MACHINES, and train with --use_cpu."
        )


def _launchers_store() -> "Store":
    """Connect to the table of keys and values that the first launcher keeps for all."""
    from torch.distributed import PrefixStore, TCPStore

    store = TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
    return PrefixStore(f"pairlab/{os.environ['TORCHELASTIC_RESTART_COUNT']}", store)


def _reported_failure(store: "Store") -> tuple[int, str] | None:
    """Return the exit status and the message of a process that has failed, if one has."""
    try:
        if not store.check([FAILURE]):
            return None
        status, _, message = store.get(FAILURE).decode().partition(" ")
    except RuntimeError:  # the store has gone, with the first launcher
        return 1, LOST
    return int(status), message


def _report(store: "Store", error: BaseException) -> None:
    status = error.pairlab_status if isinstance(error, PairlabError) else 1
    cause = str(error) if isinstance(error, PairlabError) else repr(error)
    with suppress(RuntimeError):
        store.set(FAILURE, f"{status} On {machine_name()}: {cause}")


def _end_process(status: int, message: str) -> NoReturn:
    """Exit at once: the main thread may be waiting for another process, where no exception reaches it."""
    print(f"error: {message}", file=sys.stderr, flush=True)
    os._exit(status)


@contextmanager
def failing_together() -> Iterator[None]:
    """Tell the other machines of an error within the block, and end this process when one tells of theirs."""
    if not has_several_machines() or os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True":
        yield
        return
    store = _launchers_store()
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(POLL_SECONDS):
            if failure := _reported_failure(store):
                _end_process(*failure)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        try:
            yield
        finally:
            ended.set()
            watcher.join()
    except Interrupted:  # all processes have agreed to stop
        raise
    except BaseException as error:
        if isinstance(error, SystemExit) and not error.code:
            raise
        if isinstance(error, RuntimeError) and any(text in str(error).lower() for text in CONNECTION_ERRORS):
            _end_process(*_reported_failure(store) or (1, LOST))
        _report(store, error)
        raise
