"""Checks the compiler against PyTorch's own database of operators and their sample inputs.

See `harness.shards`. An outcome is one of these: passed, refused (by name), failed (with another
error), wrong, left out, or unsupported (by PyTorch, for that type).
"""

import functools
import random
import re

TYPES = ("float32", "bfloat16", "int64", "bool")
# The classes of operator that a library of fixed-size GPU kernels does not cover.
LEFT_OUT = {
    "factorisations and solvers": r"""
        linalg\.(?!cross|diagonal|multi_dot|vander|vecdot|vector_norm).*
        |cholesky.*|lu.*|qr|geqrf|ormqr|.*svd.*|pca_lowrank|pinverse|logdet|triangular_solve
        |matrix_exp|norm\.nuc""",
    "FFT": r"fft\..*|i?stft",
    "sparse": r"sparse\..*|to_sparse",
    "complex": r"complex|polar|view_as_complex|view_as_real|cfloat|cdouble|chalf|imag",
    "sizes that depend on data": r"""nonzero|argwhere|unique.*|masked_select|bincount|combinations
        |repeat_interleave|item|equal|allclose""",
}


def name_of(operator):
    return ".".join(filter(None, (operator.name, operator.variant_test_name)))


def class_left_out(name):
    matches = (kind for kind, names in LEFT_OUT.items() if re.fullmatch(names, name, re.VERBOSE))
    return next(matches, None)


def checks(names=".*", types=TYPES, sample=0, most_samples=0, seed=0):
    """`sample` limits the number of operators, and `most_samples` the inputs that each is given."""
    from torch.testing._internal.common_methods_invocations import op_db

    from harness.operator_samples import check_operator

    def check(operator, dtype):
        row, kind = (
            check_operator(operator, dtype, most_samples, seed),
            class_left_out(name_of(operator)),
        )
        # Some samples of those classes do compile, and then they too must be right.
        return {"outcome": "left out", "why": kind} if kind and row["outcome"] != "wrong" else row

    operators = [each for each in sorted(op_db, key=name_of) if re.fullmatch(names, name_of(each))]
    if sample:
        operators = random.Random(seed).sample(operators, sample)
    return [
        ({"name": name_of(operator), "type": dtype}, functools.partial(check, operator, dtype))
        for dtype in types
        for operator in operators
    ]
