"""The baseline of `annotate.vs_base_encoder`: one fp32 BERT-base pass over each article.

`python -m benchmarks.base_encoder ARTICLES.jsonl` prints a line per article. It uses every core,
and windows that neither overlap nor contain padding, so it computes each token exactly once.
"""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

MODEL = "google-bert/bert-base-uncased"


def encode_articles(path: Path) -> None:
    """Encode the text of each article in the JSON Lines file `path`, and print its token count."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModel.from_pretrained(MODEL, dtype=torch.float32).eval()
    with path.open("rb") as lines, torch.inference_mode():
        for line in lines:
            text = json.loads(line)["text"]
            windows = tokenizer(text, truncation=True, return_overflowing_tokens=True)["input_ids"]
            for window in windows:
                model(input_ids=torch.tensor([window]))
            print(sum(map(len, windows)), flush=True)


if __name__ == "__main__":
    encode_articles(Path(sys.argv[1]))
