"""Scaled dot-product attention, which never holds more than one block of scores."""

from precast.messages import fusion
from precast.tilelib.kernel import Kernel, Side, mask_of, masked
from precast.tilelib.products import dot_of
from precast.tilelib.registry import Template, bytes_of, register
from precast.tilelib.sizes import divides, next_pow2, product, size_of, usual
from precast.tilelib.values import Values, tl_type


def _render(kernel: Kernel) -> None:
    lead, line, number = kernel.lead, kernel.line, kernel.number
    query, key, value, _, *bias = lead.operands
    given, last = lead.attributes_as(fusion.Attention), len(lead.axes) - 1
    length, steps = size_of(given.length), given.steps
    batch = Side("batch", kernel.runs_of(lead.group_axes(list(range(last))), lead.result))
    rows = Side("row", kernel.runs_of(lead.group_axes([last]), lead.result))
    row_bytes = next_pow2(max(given.widths)) * bytes_of(lead.type)
    uses_large_blocks = row_bytes <= 256 and not kernel.is_ascend
    rows.block = max(min(64 if uses_large_blocks else 32, next_pow2(usual(rows.size))), 16)
    step = max(min(64 if uses_large_blocks else 32, next_pow2(usual(length))), 16)
    kernel.options = {"num_warps": 4, "num_stages": 3 if row_bytes <= 128 else 2}

    def lanes(name: str, width: int) -> str:
        line(f"{name} = tl.arange(0, {max(next_pow2(width), 16)})[None, :]")
        return "" if width == max(next_pow2(width), 16) else f"({name} < {width})"

    def load(name: str, address: str, *masks: str) -> None:
        line(f"{name} = tl.load({address}{masked(' & '.join(filter(None, masks)), '0')})")

    with kernel.programs(product([batch.blocks, rows.blocks])):
        starts = kernel.tile_starts([batch, rows])
        if batch.runs:
            kernel.enter(batch, starts[0], None)
        kernel.enter(rows, starts[1], "[:, None]")
        in_keys, in_values = lanes("d", given.widths[0]), lanes("e", given.widths[1])
        spread = "" if rows.runs else " + row * 0"
        load(
            "q",
            f"{kernel.address(query)}{spread} + {kernel.times('d', steps.query)}",
            rows.mask,
            in_keys,
        )
        scale = Values(kernel, "(1, 1)").operand(lead, 3).text
        line(f"peak = tl.full(({rows.block}, 1), -1e30, tl.float32)")
        line(f"mass = tl.zeros(({rows.block}, 1), tl.float32)")
        padded = max(next_pow2(given.widths[1]), 16)
        line(f"total = tl.zeros(({rows.block}, {padded}), tl.float32)")
        end = (
            f"tl.minimum({starts[1]} + {rows.block}, {number(length)})"
            if given.is_causal
            else number(length)
        )
        with kernel.block(f"for start in range(0, {end}, {step}):"):
            line(f"j = start + tl.arange(0, {step}){'.to(tl.int64)' if lead.is_wide else ''}")
            down, across = (
                "" if divides(step, length) else f"(j{shape} < {number(length)})"
                for shape in ("[:, None]", "[None, :]")
            )
            for name, operand, (outer_step, inner_step), inner, mask in (
                ("k", key, steps.k, "d", in_keys),
                ("v", value, steps.v, "e", in_values),
            ):
                terms = [kernel.times("j[:, None]", outer_step), kernel.times(inner, inner_step)]
                load(name, " + ".join([kernel.address(operand), *terms]), down, mask)
            line(f"scores = {dot_of(kernel, 'q', 'tl.trans(k)', '', lead.type)} * {scale}")
            seen = [across, "(j[None, :] <= row)" if given.is_causal else ""]
            for added in bias:
                along = kernel.times("j[None, :]", steps.bias)
                load("bias", f"{kernel.address(added)} + row * 0 + {along}", rows.mask, across)
                seen.append("bias" if added.type == "i1" else "")
                if added.type != "i1":
                    line("scores += bias.to(tl.float32)")
            if any(seen):
                line(f"scores = tl.where({mask_of([], *seen)}, scores, float('-inf'))")
            line("higher = tl.maximum(peak, tl.max(scores, 1, keep_dims=True))")
            line("weights, decay = tl.exp(scores - higher), tl.exp(peak - higher)")
            line("mass = mass * decay + tl.sum(weights, 1, keep_dims=True)")
            weights = f"weights.to({tl_type(lead.type)})"
            line(f"total = {dot_of(kernel, weights, 'v', 'total * decay', lead.type)}")
            line("peak = higher")
        line("result = total / tl.where(mass == 0, 1, mass)")
        where = f"{kernel.address(lead.result)}{spread} + e"
        line(f"tl.store({where}, result{masked(mask_of([rows], in_values))})")


register(
    Template(
        "attention.flash",
        "attention, a block of keys at a time",
        "attention",
        ("attention",),
        _render,
        constraints={
            "it is fp32, fp16 or bf16": lambda op: op.type in ("fp32", "fp16", "bf16"),
            "a head has at most 256 elements": lambda op: (
                max(op.attributes_as(fusion.Attention).widths) <= 256
            ),
        },
        loop_depth=3,
    )
)
