"""Models of transformers and timm, in small configurations. Their code runs as it is installed."""

import timm
import torch
import transformers as hf

SIZES = {
    "hidden_size": 32,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
    "intermediate_size": 48,
}
TEXT = {**SIZES, "vocab_size": 50, "max_position_embeddings": 64}


class Bert(hf.BertModel):
    def __init__(self):
        super().__init__(hf.BertConfig(**TEXT))


class Gpt2(hf.GPT2LMHeadModel):
    def __init__(self):
        super().__init__(hf.GPT2Config(**TEXT, use_cache=False, bos_token_id=0, eos_token_id=0))


class Llama(hf.LlamaForCausalLM):
    """A C function takes the cache as two tensors, each with one slice for each layer."""

    def __init__(self):
        super().__init__(hf.LlamaConfig(**TEXT, num_key_value_heads=1))

    def forward(self, input_ids, attention_mask, keys, values):
        cache = hf.DynamicCache(zip(keys, values, strict=True))
        output = super().forward(input_ids, attention_mask, past_key_values=cache)
        return output.logits, torch.stack([layer.keys for layer in cache.layers])


class Whisper(hf.WhisperModel):
    def __init__(self):
        halves = {"layers": 1, "attention_heads": 2, "ffn_dim": 48}
        sizes = {f"{half}_{k}": v for half in ("encoder", "decoder") for k, v in halves.items()}
        tokens = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "decoder_start")}
        lengths = {"num_mel_bins": 8, "max_source_positions": 10, "max_target_positions": 64}
        config = hf.WhisperConfig(
            vocab_size=50, d_model=32, use_cache=False, **sizes, **tokens, **lengths
        )
        super().__init__(config)


class Vit(hf.ViTModel):
    def __init__(self):
        super().__init__(hf.ViTConfig(**SIZES, image_size=16, patch_size=8))


class ResNet(timm.models.ResNet):
    def __init__(self):
        block = timm.models.resnet.BasicBlock
        super().__init__(block, (1, 1, 1, 1), channels=(64, 16, 16, 16), num_classes=10)


def _inputs_for(model_class):
    """The constructor's own weights keep the numbers in their usual range."""

    def inputs(B, T=None, P=0, **weights):
        model = model_class()
        given = {name.replace(".", "_"): value for name, value in listed_weights(model).items()}
        for name, value in given.items():
            if value.ndim == 1:  # or else the biases would all be 0, and the norms' weights 1
                given[name] = value + torch.rand_like(value) / 4
        if T is not None:
            prefix = "decoder_" if model_class is Whisper else ""
            given[f"{prefix}input_ids"] = torch.randint(50, (B, T))
            lengths = torch.randint(1, P + T + 1, (B, 1))
            given[f"{prefix}attention_mask"] = torch.arange(P + T) < lengths
        return given

    return inputs


def listed_weights(model):
    """A tied weight is listed once."""
    stored = model.state_dict()
    every = (*model.named_parameters(), *model.named_buffers())
    return {name: t.detach() for name, t in every if name in stored and t.is_floating_point()}


for _model in (Bert, Gpt2, Llama, Whisper, Vit, ResNet):
    globals()[f"{_model.__name__}_inputs"] = _inputs_for(_model)
