"""What the checks of the compiler against PyTorch share."""

import traceback

import torch

from harness.compiled import Failure, Refused

TOLERANCES = {torch.float64: 1e-7, torch.float32: 1e-4, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}


class Wrong(Exception):
    pass


class Unsupported(Exception):
    """PyTorch itself rejects the input, so there is nothing to compare with."""


def outcome_of(check, *arguments):
    """Runs a check, and returns the end of its row."""
    try:
        check(*arguments)
    except (Wrong, Refused, Unsupported) as error:
        return {"outcome": type(error).__name__.lower(), "why": str(error)}
    except torch.AcceleratorError:
        raise  # the GPU is of no more use to this process
    except (Exception, Failure):
        return {"outcome": "failed", "why": traceback.format_exc(-3)[-900:]}
    return {"outcome": "passed"}
