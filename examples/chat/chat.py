"""Chats with SmolLM2. It needs the packages cupy, ml_dtypes and tokenizers, and no PyTorch.

precast build
PYTHONPATH=build/python python chat.py CHECKPOINT
"""

import random
import sys

import cupy
import lm
import ml_dtypes
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

MOST_TOKENS, LONGEST_REPLY = 4096, 512


def integers(*values: int) -> cupy.ndarray:
    return cupy.array(values, cupy.int32)


def main(checkpoint: str) -> None:
    tokenizer = Tokenizer.from_file(f"{checkpoint}/tokenizer.json")
    model = lm.chat_open(checkpoint)
    pages = MOST_TOKENS // lm.CHAT_PAGE_TOKENS
    cache = cupy.empty((pages, lm.CHAT_PAGE_ELEMENTS), ml_dtypes.bfloat16)
    token, position = integers(0), integers(0)
    logits = cupy.empty((1, lm.CHAT_VOCABULARY), cupy.float32)
    state = (position, integers(*range(pages))[None], cache, logits)
    temperature, top_p = (cupy.array([each], cupy.float32) for each in (0.3, 0.9))
    seed = cupy.array([random.getrandbits(63)], cupy.int64)
    decode = lm.chat_decode_bind(model, token, *state)
    sample = lm.chat_sample_bind(
        model, logits, temperature, integers(50), top_p, seed, position, token
    )

    end_of_reply = ""
    for line in sys.stdin:
        turn = f"{end_of_reply}<|im_start|>user\n{line.strip()}<|im_end|>\n<|im_start|>assistant\n"
        prompt, end_of_reply = tokenizer.encode(turn).ids, "<|im_end|>\n"
        if position.item() + len(prompt) + LONGEST_REPLY > MOST_TOKENS:
            sys.exit("the conversation no longer fits in the cache")
        lm.chat_prefill(model, integers(*prompt), integers(len(prompt)), *state)
        reply = DecodeStream(skip_special_tokens=True)
        for _ in range(LONGEST_REPLY):
            sample.run()
            if token.item() == tokenizer.token_to_id("<|im_end|>"):
                break
            decode.run()
            print(reply.step(tokenizer, token.item()) or "", end="", flush=True)
        print()


if __name__ == "__main__":
    main(*sys.argv[1:])
