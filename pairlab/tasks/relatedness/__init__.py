"""Score how related two texts are: run_str.py and `pairlab.train_relatedness`."""
