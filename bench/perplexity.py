"""Measures what each `quantize` costs in perplexity. It needs no GPU.

Usage: perplexity.py CHECKPOINT TEXT_FILE. PyTorch runs the model in fp32, with the values that its
quantised weights have. The text is cut into windows of 512 tokens, each of which starts afresh.
"""

import math
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "python"))

import torch
import transformers

from precast.generation.quantization import round_weights

WINDOW = 512


@torch.no_grad()
def main(checkpoint: str, text_file: str) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    tokens = torch.tensor(tokenizer.encode(Path(text_file).read_text(encoding="utf-8")))
    windows = tokens.unfold(0, WINDOW, WINDOW)
    print(f"{windows.numel()} tokens")
    for kind in ("", "int8", "fp8", "int4"):
        model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
        if kind:
            round_weights(model, kind)
        losses = [model(each[None], labels=each[None]).loss.item() for each in windows]
        print(f"{kind or 'as stored'}: {math.exp(sum(losses) / len(losses)):.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
