"""Projects of the functions in tests/kernels/long_functions, at any length."""

from harness import ROOT

FOLDER = "tests/kernels/long_functions"
SHAPES = (
    "chain",
    "residual",
    "alive",
    "branches",
    "formulas",
    "kernels",
    "transfers",
    "descriptors",
    "weights",
)


def table_of(shape, launches, most_rows=65536):
    table = f"""
        [function.{shape}]
        signature = "x: fp32[n, 16]"
        returns = "y: fp32[n, 16]"
        dims = {{ n = "1..{most_rows}" }}
    """
    if shape != "weights":
        return f'{table}python = "kernels.py:{shape}"\nconstants = {{ launches = {launches} }}\n'
    weights = ", ".join(f"w.{index}: fp32[16]" for index in range(launches))
    table += f'python = "kernels.py:Weights"\ninit = {{ launches = {launches} }}\n'
    return f'{table}weights = "{weights}"\n'


def declare(project, launches, shapes=SHAPES, most_rows=65536, more_tables=""):
    tables = "".join(table_of(shape, launches, most_rows) for shape in shapes)
    return project.declare(tables + more_tables, (ROOT / FOLDER / "kernels.py").read_text())
