"""Links in the Markdown files, and the manual's pages that source files name, must exist."""

import re
from urllib.parse import unquote

import pytest

from harness import ROOT

# Listed by name, so that the test needs no Git and never looks into a build folder.
FOLDERS = (
    *(".github", "bench", "bindings", "cmake", "docs", "examples", "guides", "kernels", "python"),
    *("runtime", "schema", "scripts", "src", "tests"),
)
OUTPUTS = {"__pycache__", "build", "target"}
FENCED_CODE = re.compile(r"^ *(`{3,}).*?^ *\1", re.M | re.S)
INLINE_CODE = re.compile(r"`[^`]*`")
LINK = re.compile(r"\]\(([^)\s]+)\)")
HEADING = re.compile(r"^#+ +(.*)", re.M)
NAMED_PAGE = re.compile(r"(?<![\w/.-])docs/[\w/-]+\.md(?:#[\w-]+)?")


def project_files():
    found = list(ROOT.iterdir())
    for folder in (ROOT / name for name in FOLDERS):
        # `src/build` is source. Only the examples are built in place.
        skipped = OUTPUTS if folder.name == "examples" else {"__pycache__"}
        found += (p for p in folder.rglob("*") if skipped.isdisjoint(p.relative_to(ROOT).parts))
    return sorted(path for path in found if path.is_file())


def prose_of(page):
    return FENCED_CODE.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """Returns the anchors that GitHub makes from the headings."""
    headings = HEADING.findall(prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    links = LINK.findall(INLINE_CODE.sub("", prose_of(page)))
    return [link for link in links if not re.match(r"[a-z]+:", link)]


def exists(link, page):
    """Returns whether the file and the heading that `link` names exist, relative to `page`."""
    path, _, anchor = unquote(link).partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def test_every_link_in_a_markdown_file_exists():
    pages = [path for path in project_files() if path.suffix == ".md"]
    links = [(page, link) for page in pages for link in links_of(page)]
    assert (ROOT / "README.md", "docs/tutorial.md") in links
    assert [f"{page}: {link}" for page, link in links if not exists(link, page)] == []


def test_every_page_that_a_file_names_exists():
    named = [
        (path, name)
        for path in project_files()
        for name in NAMED_PAGE.findall(path.read_text(encoding="utf-8", errors="replace"))
    ]
    assert any(path.suffix != ".md" and path.name != "test_docs.py" for path, _ in named)
    assert [f"{path}: {name}" for path, name in named if not exists(name, ROOT / "README.md")] == []


def test_every_source_file_that_the_architecture_names_exists():
    named = re.findall(
        r"`((?:src|python|runtime|scripts)/[^`]*)`", prose_of(ROOT / "ARCHITECTURE.md")
    )
    assert "src/cli/build.cpp" in named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links_of(ROOT / "README.md")}
    assert set((ROOT / "docs").rglob("*.md")) - listed == set()


@pytest.mark.parametrize(
    ("link", "is_there"),
    [
        ("other.md", True),
        ("other.md#kernelname-and-sm_count", True),
        ("#title", True),
        ("missing.md", False),
        ("other.md#title", False),
        ("other.md#a-comment", False),
    ],
)
def test_a_broken_link_is_found(tmp_path, link, is_there):
    page = tmp_path / "page.md"
    page.write_text(f"# Title\n\n[`text`]({link}), `kernel[grid](x)` and [a site](https://a.b/c)\n")
    (tmp_path / "other.md").write_text("## `[kernel.NAME]` and `sm_count`\n```\n# a comment\n```\n")
    assert links_of(page) == [link]
    assert exists(link, page) == is_there
