"""Answer HTTP requests with a model, an index of records, or both.

examples:
  pairlab serve --model_name_or_path out/classifier
  pairlab serve --index_dir ticket-index --port 8081
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import pairlab
from data_utils.arguments import flag
from pairlab import cli
from pairlab.errors import UsageError
from pairlab.inference.arguments import DTYPE_HELP, PROMPT_HELP, Dtype
from pairlab.parsing import parse_arguments

KEY_VARIABLE = "PAIRLAB_API_KEY"


@dataclass
class ServeArguments:
    """What to serve, and where."""

    always_needs_torch: ClassVar[bool] = False  # an ONNX folder runs without it

    model_name_or_path: list[str] | None = flag(
        None, "The model: a run folder, an ONNX folder, an ensemble's folder or a Hub name. Several are averaged."
    )
    index_dir: str | None = flag(None, "An index that `pairlab mine` has built, to query, add to and remove from.")
    index_config: str | None = flag(None, "A YAML or JSON file of flags of `pairlab mine`, to open the index with.")
    host: str = flag("127.0.0.1", "The address to listen on. Any but loopback takes an API key.")
    port: int = flag(8080, "The port to listen on; 0 for any that is free.")
    api_key: str | None = flag(None, f"The bearer token that requests need. Set {KEY_VARIABLE} to keep it out of ps.")
    device: str | None = flag(None, "The device to run on, such as cpu or cuda:1. Default: a GPU if there is one.")
    trust_remote_code: bool = flag(False, "Allow a model to run the code that comes with it.")
    prompt: str | None = flag(None, PROMPT_HELP)
    dtype: Dtype = flag("auto", DTYPE_HELP)


@dataclass
class LimitArguments:
    """How much the service takes on."""

    max_body_bytes: int = flag(2_000_000, "A larger request gets status 413.")
    max_client_batch_size: int = flag(256, "A request with more texts, pairs, rows or ids gets status 413.")
    max_concurrent_requests: int = flag(256, "While so many requests are unanswered, another gets status 429.")
    max_batch_tokens: int = flag(4096, "Waiting requests are computed together, up to so many tokens.")

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value < 1:
                raise UsageError(f"--{name} must be at least 1.")


def main(argv: Sequence[str]) -> None:
    args, limits = parse_arguments((ServeArguments, LimitArguments), argv, __doc__)
    from pairlab.serving import guard, server, service  # these need the extra, which --help does not

    api_key = (args.api_key or os.environ.get(KEY_VARIABLE, "")).strip()
    if not args.model_name_or_path and not args.index_dir:
        raise UsageError("Name a model with --model_name_or_path, or an index with --index_dir.")
    if args.index_config and not args.index_dir:
        raise UsageError("--index_config needs an --index_dir.")
    if not api_key and not guard.is_loopback(args.host):
        raise UsageError(f"Other machines could reach --host {args.host}. Set {KEY_VARIABLE}, or give --api_key.")

    with server.listen(args.host, args.port) as listener:
        model = index = None
        loading = {"device": args.device, "trust_remote_code": args.trust_remote_code, "dtype": args.dtype}
        if args.model_name_or_path:
            model = pairlab.load(args.model_name_or_path, prompt=args.prompt, **loading)
        if args.index_dir:
            index = pairlab.Index.open(args.index_dir, config=args.index_config, **loading)
            index.warm()

        app = service.make_app(model, index, service.Limits(**vars(limits)), api_key)
        service.tune_for_serving()
        print(f"Serving until Ctrl-C. See {server.url(listener)}/docs", flush=True)
        server.run(app, listener)


if __name__ == "__main__":
    cli.run(main)
