"""The toy language, as its users import it. A kernel computes `y[i] = x[i] OP value` in fp32."""

OPERATIONS = ("add", "mul")


class Kernel:
    def __init__(self, operation):
        self.operation = operation

    def __call__(self, x, y, value, n):
        raise RuntimeError("a toy kernel runs only in an exported library")
