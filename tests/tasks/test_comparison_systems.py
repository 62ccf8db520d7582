"""`--model cross` trains each architecture that the CROBI paper compares with, and CROBI can be built on it."""

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

from pairlab.tasks.pairs.collapse import spread
from tests.helpers import results, sample_rows, weights
from tests.scripts.test_every_model import assert_reloads

pytestmark = pytest.mark.slow

SIZES = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
RELATIVE = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "position_biased_input": False}
SPECIAL = {"pad_token_id": 0, "cls_token_id": 2, "bos_token_id": 2, "sep_token_id": 3, "eos_token_id": 3}
ARCHITECTURES = {
    "albert": ("albert", SIZES | {"embedding_size": 8}),
    "deberta": ("deberta", SIZES | RELATIVE),
    "deberta-v3": ("deberta-v2", SIZES | RELATIVE | {"position_buckets": 16, "share_att_key": True}),
    "ernie": ("ernie", SIZES | {"type_vocab_size": 4, "use_task_id": True}),
    "funnel": ("funnel", {"block_sizes": [1, 1], "d_model": 16, "n_head": 2, "d_head": 8, "d_inner": 32}),
    "modernbert": ("modernbert", SIZES | SPECIAL | {"global_attn_every_n_layers": 2, "local_attention": 8}),
    "structbert and mt-dnn": ("bert", SIZES),
    "bort": ("bert", SIZES | {"intermediate_size": 12, "type_vocab_size": 1}),  # a narrow feed-forward, no segments
}


@pytest.fixture(params=ARCHITECTURES)
def backbone(request, tiny, tmp_path):
    kind, options = ARCHITECTURES[request.param]
    tokenizer = AutoTokenizer.from_pretrained(tiny.bert)
    config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), initializer_range=0.2, **options)
    config.architectures = ["FunnelModel"] if kind == "funnel" else None
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(tmp_path / "backbone")
    tokenizer.save_pretrained(tmp_path / "backbone")
    return tmp_path / "backbone"


def test_its_spread_is_measured(backbone):
    pairs = [(row["sentence1"], row["sentence2"]) for row in sample_rows("pairs_test.csv")[:4]]
    assert spread(str(backbone), pairs, None, False) > 0.01
    assert spread(str(backbone), pairs[:1] * 4, None, False) < 1e-5


@pytest.mark.parametrize(("method", "smart"), [("cross", False), ("cross", True), ("crobi", False)])
def test_it_trains_and_reloads(train, backbone, tmp_path, method, smart):
    folder = train(method, tmp_path / "run", model_name_or_path=backbone, smart=smart)
    assert np.isfinite(results(folder)["train_loss"])
    before, after = weights(backbone), weights(folder)
    table = next(name for name in before if name.endswith(("word_embeddings.weight", "tok_embeddings.weight")))
    trained = next(after[name] for name in after if name.endswith(table) and not name.startswith("bi_"))
    assert 0 < (trained - before[table])[1:].abs().max() < 0.01  # Funnel clears the padding row
    # Funnel pools neighbouring positions, padding too, so its output depends a little on the batch.
    if "funnel" in (folder / "config.json").read_text():
        assert_reloads(folder, batch_sizes=(32,), tolerance=3e-4)
    else:
        assert_reloads(folder)
