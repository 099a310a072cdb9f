"""No path in a lock leads outside its folder, and no file is read past its limit."""

import os
import shutil

from harness.project import SCALE_TABLE, Project

DIGEST = "0" * 64


def refusals(project, builder):
    """Returns the errors from the tool and from a builder's CMake."""
    said = [project.tool(*each, status=1).stderr for each in (["check"], ["build", "--locked"])]
    said.append(builder.cmake("-P", project.folder / "vendor/precast-drift.cmake", status=1))
    assert not (project.out / "lib").exists()
    return [" ".join(text.split()) for text in said]


def test_a_lock_that_points_outside_is_damaged(vendored, builder):
    lock = vendored.folder / "precast.lock"
    whole = lock.read_text()
    added = [
        f"artifact {DIGEST} ../main.c",
        f"artifact {DIGEST} src/../../main.c",
        f"artifact {DIGEST} ..\\main.c",
        f"artifact {DIGEST} {vendored.folder}/main.c",
        f"artifact {DIGEST}x../main.c",
        f"source {DIGEST} {vendored.folder}/main.c",
        f"absent {vendored.folder}/main.c",
        "target ../sm_80",
    ]
    changed = [
        ("library ops", "library ../ops"),
        ("manifest precast.toml", "manifest ../project/precast.toml"),
        ("manifest precast.toml", f"manifest {vendored.folder}/precast.toml"),
    ]
    for text in [whole + line + "\n" for line in added] + [whole.replace(*c) for c in changed]:
        lock.write_text(text)
        for said in refusals(vendored, builder):
            assert "is damaged" in said, text
    assert "is damaged" in " ".join(builder.configure(status=1).split())


def test_a_link_out_of_the_tree_is_drift_even_to_the_same_bytes(vendored, builder, tmp_path):
    for name in ("include/ops.h", "src/ops/images"):
        path = vendored.folder / "vendor" / name
        path.symlink_to(path.rename(tmp_path / path.name))
    for said in refusals(vendored, builder):
        assert "vendor/include/ops.h leads outside vendor/" in said
        assert ".cubin leads outside vendor/" in said

    # Vendoring again replaces the links, and leaves their targets alone.
    (tmp_path / "ops.h").write_text("mine")
    vendored.tool("vendor")
    vendored.tool("check")
    assert (tmp_path / "ops.h").read_text() == "mine"
    assert list((tmp_path / "images").rglob("*.cubin"))


def test_a_sandbox_of_links_is_no_drift(first_tree, project, builder):
    shutil.copytree(first_tree, project.folder, copy_function=os.symlink, dirs_exist_ok=True)
    project.tool("check")
    builder.cmake("-P", project.folder / "vendor/precast-drift.cmake")
    # The checks do read through the links.
    (project.folder / "kernels.py").unlink()
    (project.folder / "kernels.py").symlink_to(first_tree / "helpers.py")
    for said in refusals(project, builder):
        assert "kernels.py has changed" in said


def test_a_source_outside_is_only_hashed(project, cache, builder):
    project.declare()
    (project.folder / "precast.toml").unlink()
    inner = Project(project.folder / "inner", cache)
    inner.declare(SCALE_TABLE.replace("kernels.py", "../kernels.py"), "").tool("vendor")
    inner.tool("check")
    builder.cmake("-P", inner.folder / "vendor/precast-drift.cmake")
    project.write("kernels.py", "")
    for said in refusals(inner, builder):
        assert "../kernels.py has changed" in said


def test_a_file_past_its_limit_is_not_read(vendored, builder):
    for name, mebibytes, command, status in (
        ("precast-tuning.json", 256, "build", 1),
        ("precast.lock", 256, "check", 1),
        ("precast.toml", 32, "build", 2),
    ):
        with (vendored.folder / name).open("a") as file:
            file.truncate(mebibytes * 2**20 + 1)
        said = vendored.tool(command, status=status).stderr
        assert f"{name} is larger than the limit of {mebibytes} MiB" in said
    said = builder.cmake("-P", vendored.folder / "vendor/precast-drift.cmake", status=1)
    assert "precast.lock is larger than the limit of 256 MiB" in " ".join(said.split())
