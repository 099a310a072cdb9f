"""Gives a small language model random weights. Usage: text_models.py FOLDER KIND"""

import sys
from pathlib import Path

CONFIGS = Path(__file__).parents[1] / "kernels/text_models"
ARCHITECTURES = ("llama", "qwen3", "gemma3_text", "phi3", "gpt2", "mixtral")
TABLES = """
[model.chat]
pretrained = "checkpoint"
task = "text-generation"
dtype = "{}"
"""


def save(folder, kind):
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(CONFIGS / kind)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        if parameter.ndim == 1:  # or else each norm would have weights of 1, and each bias be 0
            parameter.data += torch.rand_like(parameter) / 4
    model.save_pretrained(folder)


if __name__ == "__main__":
    save(*sys.argv[1:])
