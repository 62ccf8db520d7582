"""Label a sheet with SetFit, and nothing of pairlab's. Usage: ENCODER INPUT_CSV OUTPUT_CSV SETTINGS_AS_JSON"""

import json
import sys
import tempfile

import pandas as pd
import setfit
from datasets import Dataset

if __name__ == "__main__":
    encoder, source, target, settings = sys.argv[1:]
    sheet = pd.read_csv(source, dtype=str, keep_default_na=False)
    is_open = sheet["label"] == ""
    model = setfit.SetFitModel.from_pretrained(encoder)
    with tempfile.TemporaryDirectory() as folder:
        arguments = setfit.TrainingArguments(folder, save_strategy="no", report_to="none", **json.loads(settings))
        labelled = Dataset.from_pandas(sheet[~is_open], preserve_index=False)
        setfit.Trainer(model, arguments, train_dataset=labelled).train()
    sheet["final_label"] = sheet["label"]
    sheet.loc[is_open, "final_label"] = model.predict(list(sheet["text"][is_open]))
    sheet.to_csv(target, index=False)
    print(setfit.__version__)
