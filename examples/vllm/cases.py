"""Inputs and references for `precast test`. They are plain PyTorch, and do not import vLLM."""

import itertools

import torch
import torch.nn.functional as F


def split_evenly(total, parts):
    """The `parts + 1` offsets of pieces whose lengths differ by at most 1."""
    return torch.arange(parts + 1) * total // parts


def pieces_of(offsets):
    return itertools.pairwise(offsets.tolist())


def paged_sequences(T, B, pages, page, width):
    offsets = split_evenly(T, B)
    longest = int(offsets.diff().max())
    if longest > width * page:
        return None
    lengths = torch.randint(longest, width * page + 1, [B])
    return {
        "cu_seqlens_q": offsets,
        "seqused_k": lengths,
        "block_table": torch.randint(pages, [B, width]),
        "max_seqlen_q": longest,
        "max_seqlen_k": int(lengths.max()),
        "softmax_scale": 0.125,
    }


def paged_attention(q, k, v, out, cu_seqlens_q, seqused_k, block_table, softmax_scale):
    for row, (start, end) in enumerate(pieces_of(cu_seqlens_q)):
        length = int(seqused_k[row])
        keys, values = (cache[block_table[row]].flatten(0, 1)[:length] for cache in (k, v))
        is_seen = torch.arange(length) <= torch.arange(length - (end - start), length)[:, None]
        heads = (each.transpose(0, 1).float() for each in (q[start:end], keys, values))
        result = F.scaled_dot_product_attention(
            *heads, is_seen, scale=softmax_scale, enable_gqa=True
        )
        out[start:end] = result.transpose(0, 1)


def slots(T, pages, page):
    return {"slot_mapping": torch.randperm(pages * page)[:T]}


def write_cache(key, value, key_cache, value_cache, slot_mapping):
    key_cache.flatten(0, 1)[slot_mapping] = key
    value_cache.flatten(0, 1)[slot_mapping] = value


def mrope(q, k, cos, sin, mrope_section, head_size):
    def by_section(table):
        parts = table.float().split(mrope_section, dim=-1)
        return torch.cat([part[axis] for axis, part in enumerate(parts)], dim=-1)[:, None]

    def rotate(x):
        low, high = x.float().unflatten(1, (-1, head_size)).chunk(2, dim=-1)
        c, s = by_section(cos), by_section(sin)
        return torch.cat([low * c - high * s, high * c + low * s], dim=-1).flatten(1)

    return {"q": rotate(q), "k": rotate(k)}


def gated_rms_norm(x, weight, z, eps):
    return F.rms_norm(x.float(), x.shape[-1:], weight.float(), eps) * F.silu(z.float())


def exact_in_int8(T, N):
    """No value is near the middle of two integers, where a last bit would decide the result."""
    levels = torch.randint(-127, 128, [T, N]).float()
    levels[:, 0] = 127
    return {"x": levels * 2.0 ** torch.randint(-6, 3, [T, 1])}


def quantize_int8(x):
    scales = x.float().abs().amax(1, keepdim=True) / 127
    return (x / scales).round(), scales


def exact_in_fp8(T, N, group_size):
    groups = (torch.randn(T, N // group_size, group_size) * 64).to(torch.float8_e4m3fn).float()
    groups[..., 0] = 448
    return {"x": (groups * 2.0 ** torch.randint(-6, 3, [T, N // group_size, 1])).flatten(1)}


def quantize_fp8(x, group_size):
    groups = x.float().unflatten(1, (-1, group_size))
    scales = groups.abs().amax(2, keepdim=True) / 448
    return (groups / scales).flatten(1), scales.squeeze(2)


def fp8_block_matmul(A, B, As, Bs):
    rows = A.float() * As.repeat_interleave(128, 1)
    columns = B.float() * Bs.repeat_interleave(128, 0).repeat_interleave(128, 1)
    return rows @ columns.T


def routed_tokens(T, E, top, K, N):
    weights, ids = torch.randn(T, E).softmax(1).topk(top)
    return {
        "topk_weights": weights,
        "topk_ids": ids,
        "w1": torch.randn(E, 2 * N, K) / K**0.5,
        "w2": torch.randn(E, K, N) / N**0.5,
    }


def experts(hidden_states, w1, w2, topk_weights, topk_ids):
    gate, up = torch.einsum("tk,enk->ten", hidden_states.float(), w1.float()).chunk(2, dim=-1)
    results = torch.einsum("ten,ekn->tek", F.silu(gate) * up, w2.float())
    chosen = results[torch.arange(len(results))[:, None], topk_ids]
    return (chosen * topk_weights[..., None]).sum(1)


def expert_choices(tokens):
    tokens, top, experts, block = tokens % 1000, 2, 8, 16
    slots = tokens * top + experts * (block - 1)
    sizes = {"tokens": tokens, "top": top, "num_experts": experts, "block_size": block}
    ids = torch.randint(experts, [tokens * top])
    return sizes | {"slots": slots, "blocks": -(-slots // block), "topk_ids": ids}


def sort_by_expert(topk_ids, num_experts, block_size, slots, blocks):
    lists, owners, padding = [], [], len(topk_ids)
    for expert in range(num_experts):
        chosen = (topk_ids == expert).nonzero().flatten()
        lists.append(F.pad(chosen, (0, -len(chosen) % block_size), value=padding))
        owners += [expert] * (len(lists[-1]) // block_size)
    ordered = torch.cat(lists)
    return {
        "sorted_token_ids": F.pad(ordered, (0, slots - len(ordered)), value=padding),
        "experts_ids": owners + [-1] * (blocks - len(owners)),
        "num_tokens_post_pad": [len(ordered)],
    }


def cache_lines(count, lines):
    """vLLM keeps line 0 for padding."""
    return torch.randperm(lines - 1)[:count] + 1


def state_update_inputs(T, lines, H, P, S):
    return {"A": -torch.rand(H, P, S), "state_batch_indices": cache_lines(T, lines)}


def state_update(state, x, dt, A, B, C, D, dt_bias, state_batch_indices, out):
    step = F.softplus(dt + dt_bias)[..., None]
    new = state[state_batch_indices] * (step * A).exp() + step * x[..., None] * B[:, :, None]
    state[state_batch_indices] = new
    out.copy_((new * C[:, :, None]).sum(-1) + D * x)


def chunked_sequences(T, sequences, chunks, H):
    token_offsets, chunk_offsets = split_evenly(T, chunks), split_evenly(chunks, sequences)
    return {
        "A": -torch.rand(H),
        "cu_seqlens": token_offsets[chunk_offsets],
        "cu_chunk_seqlens": token_offsets,
        "last_chunk_indices": chunk_offsets[1:] - 1,
        "seq_idx": torch.arange(sequences).repeat_interleave(chunk_offsets.diff()),
    }


def ssd_scan(x, dt, A, B, C, cu_seqlens, out):
    steps, states = F.softplus(dt.float())[..., None, None], []
    for start, end in pieces_of(cu_seqlens):
        state = 0
        for t in range(start, end):
            state = state * (steps[t] * A[:, None, None]).exp() + steps[t] * x[t, ..., None] * B[t]
            out[t] = (state * C[t]).sum(-1)
        states.append(state)
    return torch.stack(states)


def delta_rule_inputs(T, N, chunks, H, D):
    """Every chunk of a sequence but its last is full, so not all sizes can be met."""
    chunk_offsets = split_evenly(chunks, N)
    left = T - 64 * (chunks - N)
    if left < N:
        return None
    counts = chunk_offsets.diff()
    sequence = torch.arange(N).repeat_interleave(counts)
    return {
        "q": F.normalize(torch.randn(1, T, H, D), dim=-1),
        "k": F.normalize(torch.randn(1, T, H, D), dim=-1),
        "g": -torch.rand(1, T, H) / 8,
        "beta": torch.rand(1, T, H),
        "cu_seqlens": 64 * (chunk_offsets - torch.arange(N + 1)) + split_evenly(left, N),
        "chunk_indices": torch.stack([sequence, torch.arange(chunks) - chunk_offsets[sequence]], 1),
        "chunk_offsets": chunk_offsets,
    }


def delta_rule(q, k, v, g, beta, initial_state, cu_seqlens):
    q, k, v, g, beta = (each[0].float() for each in (q, k, v, g, beta))
    o, states = torch.empty_like(v), initial_state.clone()
    for state, (start, end) in zip(states, pieces_of(cu_seqlens), strict=True):
        for t in range(start, end):
            state *= g[t].exp()[:, None, None]
            error = v[t] - (state * k[t, :, None]).sum(-1)
            state += (beta[t, :, None] * error)[..., None] * k[t, :, None]
            o[t] = (state * q[t, :, None]).sum(-1) / q.shape[-1] ** 0.5
    return o[None], states


def convolution_inputs(T, B, lines, programs):
    offsets = split_evenly(T, B)
    counts = (offsets.diff() + 7) // 8
    sequence = torch.arange(B).repeat_interleave(counts)
    position = torch.arange(len(sequence)) - (counts.cumsum(0) - counts)[sequence]
    tables = {
        "batch_ptr": F.pad(sequence, (0, programs - len(sequence)), value=-1),
        "token_chunk_offset_ptr": F.pad(position, (0, programs - len(sequence)), value=-1),
    }
    return {
        "query_start_loc": offsets,
        "cache_indices": cache_lines(B, lines),
        "metadata_nums_dict_8_tot": len(sequence),
        **{f"metadata_{name}": table for name, table in tables.items()},
        **{f"metadata_nums_dict_8_{name}": table for name, table in tables.items()},
    }


def convolve(history, x, weight, bias):
    """Returns the result, and the new history. vLLM rounds each product to bf16."""
    whole = torch.cat([history, x], dim=-1)
    result = (whole.unfold(-1, 4, 1) * weight[:, None]).float().sum(-1) + bias[:, None]
    return F.silu(result), whole[..., -3:]


def convolution(x, weight, bias, conv_states, query_start_loc, cache_indices, has_initial_state):
    out = torch.empty_like(x)
    for row, (start, end) in enumerate(pieces_of(query_start_loc)):
        line = int(cache_indices[row])
        history = conv_states[line] * has_initial_state[row]
        out[:, start:end], conv_states[line] = convolve(history, x[:, start:end], weight, bias)
    return out


def convolution_step_inputs(B, lines):
    return {"conv_state_indices": cache_lines(B, lines)}


def convolution_step(x, conv_state, weight, bias, conv_state_indices):
    history = conv_state[conv_state_indices]
    result, conv_state[conv_state_indices] = convolve(history, x[..., None], weight, bias)
    return {"x": result.squeeze(-1)}


def penalty_inputs(T, R, V):
    return {
        "expanded_idx_mapping": torch.randint(R, [T]),
        "expanded_local_pos": torch.zeros(T),
        "repetition_penalty": 1 + torch.rand(R),
        "prompt_bin_mask": torch.randint(-(2**31), 2**31, [R, (V + 31) // 32]),
    }


def penalties(
    logits,
    expanded_idx_mapping,
    repetition_penalty,
    frequency_penalty,
    presence_penalty,
    prompt_bin_mask,
    output_bin_counts,
):
    rows, tokens = expanded_idx_mapping, torch.arange(logits.shape[1])
    counts = output_bin_counts[rows]
    is_in_prompt = prompt_bin_mask[rows][:, tokens // 32] >> tokens % 32 & 1 == 1
    factor = torch.where(is_in_prompt | (counts > 0), repetition_penalty[rows, None], 1)
    logits.copy_(torch.where(logits > 0, logits / factor, logits * factor))
    logits -= frequency_penalty[rows, None] * counts + presence_penalty[rows, None] * (counts > 0)


def sampling_inputs(T, R):
    return {
        "expanded_idx_mapping": torch.randint(R, [T]),
        "temperature": torch.randint(3, [R]) / 2,
        "seed": torch.randint(2**40, [R]),
        "pos": torch.randint(4096, [T]),
    }


def philox(key, counter):
    """The first word of Philox 4x32 with ten rounds. Products wrap around in 64 bits."""
    word = 0xFFFFFFFF
    keys, words = [key & word, key >> 32 & word], [counter & word, counter >> 32 & word, 0, 0]
    for _ in range(10):
        first, second = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        words = [second >> 32 ^ words[1] ^ keys[0], second, first >> 32 ^ words[3] ^ keys[1], first]
        words = [each & word for each in words]
        keys = [keys[0] + 0x9E3779B9, keys[1] + 0xBB67AE85]
    return words[0]


def gumbel_sample(logits, expanded_idx_mapping, temperature, seed, pos):
    temperatures = temperature[expanded_idx_mapping, None]
    bits = philox(philox(seed[expanded_idx_mapping], pos)[:, None], torch.arange(logits.shape[1]))
    uniform = torch.minimum(bits, 0xFFFFFFFF - bits).float() * 4.6566127342e-10
    noisy = logits / temperatures - (-uniform.log()).log()
    return torch.where(temperatures == 0, logits, noisy).argmax(1)


def truncation_inputs(T, V):
    return {"logits": 3 * torch.randn(T, V), "k": torch.randint(1, 50, [T]), "p": torch.rand(T)}


def top_k_top_p(logits, k, p):
    ordered, order = logits.sort(descending=True)
    is_cut = torch.arange(logits.shape[1]) >= k[:, None]
    shares = ordered.masked_fill(is_cut, -torch.inf).softmax(1)
    is_cut |= shares.cumsum(1) - shares >= p[:, None]
    return {"logits": logits.scatter(1, order, ordered.masked_fill(is_cut, -torch.inf))}


def lora_inputs(T, L):
    mapping = torch.randint(L, [T])
    counts = mapping.bincount(minlength=L + 1)
    return {
        "token_lora_mapping": mapping,
        "token_indices_sorted_by_lora_ids": mapping.argsort(),
        "num_tokens_per_lora": counts,
        "lora_token_start_loc": F.pad(counts.cumsum(0), (1, 0)),
        "lora_ids": F.pad(torch.arange(L), (0, 1), value=-1),
        "no_lora_flag_cpu": [False],
        "num_active_loras": [L],
    }


def lora_shrink(inputs, lora_a_weights_0, lora_a_weights_1, token_lora_mapping, scaling):
    weights = torch.stack([lora_a_weights_0, lora_a_weights_1])[:, token_lora_mapping]
    return {
        "output_tensor": scaling * torch.einsum("tk,strk->str", inputs.float(), weights.float())
    }
