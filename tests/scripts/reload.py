"""Answer from many run folders in a new process, one row at a time and as a batch. Usage: reload.py INPUTS ANSWERS"""

import json
import sys
import traceback
from pathlib import Path

import pairlab


def answers(model, inputs, batch_size):
    if isinstance(inputs[0], str):
        return model.embed(inputs, batch_size).tolist()
    found = model.predict(inputs, batch_size, plain=True)
    return [list(answer.get("probabilities", {}).values()) or [answer["score"]] for answer in found]


results = {}
for folder, inputs in json.loads(Path(sys.argv[1]).read_text("utf-8")).items():
    try:
        model = pairlab.load(folder, "cpu", trust_remote_code=True)
        results[folder] = {size: answers(model, inputs, size) for size in (1, len(inputs))}
    except Exception:
        results[folder] = traceback.format_exc()
Path(sys.argv[2]).write_text(json.dumps(results))
