from typing import Annotated

import cuda.tile as ct
import torch

Fixed = Annotated[ct.Array, ct.ArrayAnnotation(index_dtype=ct.int64, static_shape_dims=(-1,))]


@ct.kernel
def scale(x, y, alpha, negates, bias, TILE: ct.Constant[int]):
    values = ct.load(x, (ct.bid(0),), (TILE,)) * alpha
    if negates:
        values = -values
    if bias is not None:
        values += ct.load(bias, (ct.bid(0),), (TILE,))
    ct.store(y, (ct.bid(0),), values)


@ct.kernel
def add_pair(pair, total: Fixed, extra: ct.ScalarInt64):
    index = ct.arange(32, dtype=ct.int32)
    values = ct.gather(pair[0], index) + ct.gather(pair[1], index)
    ct.atomic_add(total, index, values + total.shape[0] + extra)


def chain(x, total, extra):
    count = x.shape[0]

    @ct.kernel
    def times_count(source, target):
        ct.store(target, (0,), ct.load(source, (0,), (32,)) * count)

    scaled, stream = torch.empty_like(x), torch.cuda.current_stream()
    ct.launch(stream, (1,), times_count, (x, scaled))
    ct.launch(stream.cuda_stream, (1,), add_pair, ((scaled, x), total, extra))
