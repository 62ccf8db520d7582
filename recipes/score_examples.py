"""Reload a pair model from its run folder, and score a few new pairs."""

import sys

import pairlab

PAIRS = [
    ("The museum is closed on Mondays.", "On Mondays the museum does not open."),
    ("How do I reset my router?", "What is the way to reset my router?"),
    ("How do I reset my router?", "How do I return my router?"),
    ("Prices rose sharply in March.", "Prices fell sharply in March."),
]

if __name__ == "__main__":
    answers = pairlab.load(sys.argv[1]).predict(PAIRS)
    for pair, answer in zip(PAIRS, answers, strict=True):
        print(f"{answer['prediction']:15} {answer['probabilities'][answer['prediction']]:.2f}  {' | '.join(pair)}")
