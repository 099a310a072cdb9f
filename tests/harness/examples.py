"""Makes one project of a language's test kernels and its part of examples/helion_cutile."""

import shutil

from harness import ROOT

EXAMPLE = ROOT / "examples/helion_cutile"


def with_example(project, language, names):
    """All the kernels go in one file, because each file costs `precast test` another import."""
    own, source = ROOT / "tests/kernels" / language, f"{language}_kernels.py"
    shutil.copy(EXAMPLE / "cases.py", project.folder)
    project.write("kernels.py", (own / "kernels.py").read_text() + (EXAMPLE / source).read_text())
    tables = (EXAMPLE / "precast.toml").read_text().replace(source, "kernels.py").split("\n\n")
    tables = [table for table in tables if any(f".{name}]" in table for name in names)]
    project.write("precast.toml", "\n".join([(own / "precast.toml").read_text(), *tables]))
    return project
