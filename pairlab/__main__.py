"""`python -m pairlab`, which `accelerate launch -m pairlab` needs."""

import sys
from pathlib import Path

from pairlab.cli import main

# `-m` puts the working folder first, where a user's own data_utils.py or modeling.py would hide ours.
sys.path.sort(key=lambda entry: Path(entry).resolve() == Path.cwd() != Path(__file__).resolve().parents[1])
main()
