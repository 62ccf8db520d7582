"""Scores run folders as someone would who has only transformers. Usage: stranger.py JOB ANSWERS"""

import json
import sys
from pathlib import Path

sys.modules.update(dict.fromkeys(["modeling", "data_utils", "pairlab"]))  # importing any of them now fails

import torch  # noqa: E402
from transformers import AutoModel, AutoModelForSequenceClassification, AutoProcessor, pipeline  # noqa: E402

torch.set_grad_enabled(False)
job, answers = json.loads(Path(sys.argv[1]).read_text()), {}
for folder, examples in job["classifiers"].items():
    model = AutoModelForSequenceClassification.from_pretrained(folder, trust_remote_code=True)
    if model.is_remote_code():
        model = AutoModel.from_pretrained(folder, trust_remote_code=True)
    processor = AutoProcessor.from_pretrained(folder, trust_remote_code=True)
    logits = model(**processor(*map(list, zip(*examples, strict=True)), padding=True, return_tensors="pt")).logits
    if model.config.problem_type == "multi_label_classification":
        logits = logits.sigmoid()
    elif logits.size(1) > 1:
        logits = logits.softmax(-1)
    answers[folder] = {"model": logits.tolist()}
    classify = pipeline("text-classification", folder, trust_remote_code=True, device="cpu")
    inputs = [dict(zip(("text", "text_pair"), texts, strict=False)) for texts in examples]
    for way, batch_size in (("pipeline", 1), ("batched pipeline", 3)):
        outputs = classify(inputs, top_k=None, batch_size=batch_size)
        by_name = [{entry["label"]: entry["score"] for entry in output} for output in outputs]
        answers[folder][way] = [[scores[name] for name in model.config.id2label.values()] for scores in by_name]
for folder, texts in job["encoders"].items():
    batch = AutoProcessor.from_pretrained(folder, trust_remote_code=True)(texts)
    answers[folder] = AutoModel.from_pretrained(folder, trust_remote_code=True)(**batch).embeddings.tolist()
Path(sys.argv[2]).write_text(json.dumps(answers))
