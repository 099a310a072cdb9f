"""Inputs and references for `precast test`. They are plain PyTorch, and do not import SGLang."""

import itertools

import torch
import torch.nn.functional as F


def split_evenly(total, parts):
    """The `parts + 1` offsets of pieces whose lengths differ by at most 1."""
    return torch.arange(parts + 1) * total // parts


def pieces_of(offsets):
    return [slice(*pair) for pair in itertools.pairwise(offsets.tolist())]


def attend(q, k, v, scale=None):
    """The queries are the last tokens of the sequence."""
    is_seen = torch.arange(len(k)) <= torch.arange(len(k) - len(q), len(k))[:, None]
    heads = (each.transpose(0, 1).float() for each in (q, k, v))
    result = F.scaled_dot_product_attention(*heads, is_seen, scale=scale, enable_gqa=True)
    return result.transpose(0, 1)


def decode_inputs(B, slots, keys, max_kv_splits):
    return {
        "kv_indptr": split_evenly(keys, B),
        "kv_indices": torch.randint(slots, [keys]),
        "num_kv_splits": torch.randint(1, max_kv_splits + 1, [B]),
        "sm_scale": 0.125,
    }


def decode_attention(q, k_buffer, v_buffer, kv_indptr, kv_indices, sm_scale):
    rows = [
        attend(query[None], k_buffer[kv_indices[piece]], v_buffer[kv_indices[piece]], sm_scale)
        for query, piece in zip(q, pieces_of(kv_indptr), strict=True)
    ]
    return {"o": torch.cat(rows), "attn_logits": None, "attn_lse": None}


def extend_inputs(T, B, slots, keys):
    return {
        "qo_indptr": split_evenly(T, B),
        "kv_indptr": split_evenly(keys, B),
        "kv_indices": torch.randint(slots, [keys]),
        "max_len_extend": -(-T // B),
    }


def extend_attention(
    q_extend, k_extend, v_extend, o_extend, k_buffer, v_buffer, qo_indptr, kv_indptr, kv_indices
):
    for new, old in zip(pieces_of(qo_indptr), pieces_of(kv_indptr), strict=True):
        k = torch.cat([k_buffer[kv_indices[old]], k_extend[new]])
        v = torch.cat([v_buffer[kv_indices[old]], v_extend[new]])
        o_extend[new] = attend(q_extend[new], k, v)


def rms_norm(x, weight, eps):
    return F.rms_norm(x.float(), x.shape[-1:], weight.float(), eps)


def lora_inputs(T, B, L, R):
    offsets = split_evenly(T, B)
    return {
        "batch_info_max_len": -(-T // B),
        "batch_info_seg_lens": offsets.diff(),
        "batch_info_seg_indptr": offsets,
        "batch_info_weight_indices": torch.randint(L, [B]),
        "batch_info_lora_ranks": torch.full([L], R),
    }


def lora_a(x, weights, batch_info_seg_lens, batch_info_weight_indices):
    by_token = weights[batch_info_weight_indices.repeat_interleave(batch_info_seg_lens)]
    return torch.einsum("tk,trk->tr", x.float(), by_token.float())


def convolution_inputs(T, B, lines):
    offsets = split_evenly(T, B)
    return {
        "query_start_loc": offsets,
        "seq_lens_cpu": offsets.diff(),
        "cache_indices": torch.randperm(lines)[:B],
    }


def convolution(x, weight, bias, conv_states, query_start_loc, cache_indices, has_initial_state):
    out = torch.empty_like(x)
    for row, piece in enumerate(pieces_of(query_start_loc)):
        line = int(cache_indices[row])
        whole = torch.cat([conv_states[line] * has_initial_state[row], x[:, piece]], dim=-1)
        # SGLang rounds each product to bf16.
        result = (whole.unfold(-1, 4, 1) * weight[:, None]).float().sum(-1) + bias[:, None]
        out[:, piece], conv_states[line] = F.silu(result), whole[:, -3:]
    return out
