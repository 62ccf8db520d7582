"""Pre-train an encoder: run_contrastive_pretrain.py and `pairlab.pretrain`."""
