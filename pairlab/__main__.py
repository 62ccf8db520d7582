"""`python -m pairlab`, which `accelerate launch -m pairlab` needs."""

import sys
from pathlib import Path

from pairlab.cli import main

# `-m` puts the working folder first, where a user's own data_utils.py or run_predict.py would hide ours.
if Path.cwd() != Path(__file__).resolve().parents[1]:
    sys.path.sort(key=lambda entry: Path(entry).resolve() == Path.cwd())
main()
