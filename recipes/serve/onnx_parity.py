"""Export a run in float32 and in int8, and keep the figures of both checks. Usage: RUN JSON"""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pairlab
from pairlab.inference.export import export
from pairlab.inference.exported import GRAPH_FILE
from pairlab.runs.files import read_predictions, write_json
from recipes.mistakes import explained


@explained()
def main(argv: Sequence[str]) -> None:
    run, target = map(Path, argv)
    model, records, results = pairlab.load(run, "cpu"), read_predictions(run, "test"), {}
    with tempfile.TemporaryDirectory() as scratch:
        for kind in ("fp32", "int8"):
            checked = export(model, folder := Path(scratch, kind), kind == "int8", records)["parity"][kind]
            results[kind] = checked | {
                "megabytes": sum(one.stat().st_size for one in folder.glob(f"{GRAPH_FILE}*")) / 1e6
            }
    write_json(target, results)


if __name__ == "__main__":
    main(sys.argv[1:])
