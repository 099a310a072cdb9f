"""Each kind of drift in a vendored tree, as the tool and a builder's CMake report it."""

import pytest

from harness import FAKES
from harness.library import Library
from harness.project import SCALE_TABLE, X, Y, run

IMAGES = "vendor/src/ops/images"


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def an_image(root):
    return min((root / IMAGES / "sm_80").iterdir())


def change_source(root):
    edit(root / "kernels.py", "import scale", "import scale as scale")
    return "kernels.py has changed"


def change_import(root):
    edit(root / "helpers.py", "alpha *", "alpha +")
    return "helpers.py has changed"


def shadow_import(root):
    (root / "helpers").mkdir()
    (root / "helpers/__init__.py").write_text("")
    return "helpers/__init__.py is new"


def change_declaration(root):
    edit(root / "precast.toml", "BLOCK = 128", "BLOCK = 512")
    return "[kernel.scale] has changed"


def change_targets(root):
    edit(root / "precast.toml", '"sm_80", ', "")
    return "[library] has changed"


def add_kernel(root):
    with (root / "precast.toml").open("a") as manifest:
        manifest.write(SCALE_TABLE.replace("kernel.scale", "kernel.third"))
    return "[kernel.third] was added"


def remove_kernel(root):
    manifest = root / "precast.toml"
    manifest.write_text(manifest.read_text().partition("[kernel.wide]")[0])
    return "[kernel.wide] was removed"


def alter_image(root):
    image = an_image(root)
    image.write_bytes(image.read_bytes()[:-1] + b"\xff")
    return f"{image.relative_to(root)} is altered"


def alter_header(root):
    edit(root / "vendor/include/ops.h", "float alpha", "double alpha")
    return "vendor/include/ops.h is altered"


def remove_image(root):
    image = min((root / IMAGES / "sm_90a").iterdir())
    image.unlink()
    return f"{image.relative_to(root)} is missing"


def add_file(root):
    (root / IMAGES / "sm_80/zzz.cubin").write_text("")
    return f"{IMAGES}/sm_80/zzz.cubin is not in the lock"


def move_image(root):
    image = an_image(root)
    image.rename(root / IMAGES / "sm_90a" / image.name)
    return f"{image.name} is in the wrong folder, and belongs in {IMAGES}/sm_80"


def cmake_check(builder, status):
    return builder.cmake("-P", builder.source / "vendor/precast-drift.cmake", status=status)


@pytest.mark.parametrize(
    "drift",
    [
        change_source,
        change_import,
        shadow_import,
        change_declaration,
        change_targets,
        add_kernel,
        remove_kernel,
        alter_image,
        alter_header,
        remove_image,
        add_file,
        move_image,
    ],
)
def test_drift_is_fatal(vendored, builder, drift):
    builder.configure()
    complaint = drift(vendored.folder)
    for command in (["check"], ["build", "--locked"]):
        said = vendored.tool(*command, status=1).stderr
        assert complaint in said
        assert "run `precast vendor`" in said
    assert not (vendored.out / "lib").exists()
    for said in (builder.make(status=1), builder.configure(status=1)):
        assert complaint in said
        assert "ops_regenerate" in said
    assert not (builder.out / "main").exists()


def test_all_drift_is_reported_at_once_and_vendor_fixes_it(vendored, builder):
    builder.configure()
    builder.make()
    drifts = [change_import, change_declaration, remove_kernel, alter_image, remove_image, add_file]
    complaints = [drift(vendored.folder) for drift in drifts]
    for said in (vendored.tool("check", status=1).stderr, builder.make(status=1)):
        assert [complaint for complaint in complaints if complaint not in said] == []
    vendored.tool("vendor")
    vendored.tool("check")
    assert "Linking C executable main" in builder.make()
    assert b"ops_wide" not in (builder.out / "vendor/libops.a").read_bytes()


def test_crlf_and_comment_lines_are_no_drift(vendored, builder, cuda):
    edit(vendored.folder / "precast.toml", "[kernel.wide]", "# Why it is wide.\n\n[kernel.wide]")
    for path in vendored.folder.rglob("*"):
        if path.is_file() and path.suffix != ".cubin":
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    vendored.tool("check")
    vendored.tool("build", "--locked")
    assert cuda.launch(Library(vendored.out, "ops"), "wide", X, Y, 2.5, 1000).grid == [4, 1, 1]
    builder.configure()
    builder.make()
    log = run(builder.out / "main", env={"LD_LIBRARY_PATH": FAKES, "PRECAST_LOG": 2}).stderr
    assert "ops_scale(x=0x10, y=0x20, alpha=2.5, n=300): variant default for sm_90a" in log


def test_text_that_cmake_would_take_for_syntax(project, builder):
    tables = SCALE_TABLE.replace(
        '"x: *const fp32, y: *fp32, alpha: fp32, n: i32"',
        '"""\nx: *const fp32, y: *fp32,\n\nalpha: fp32, \\\n n: i32"""  # [ ; ${x} @y@ \\',
    ).replace("kernels.py", "odd [1]; ${x}.py")
    project.declare(tables)
    (project.folder / "kernels.py").rename(project.folder / "odd [1]; ${x}.py")
    project.tool("vendor")
    cmake_check(builder, 0)
    edit(project.folder / "odd [1]; ${x}.py", "alpha *", "alpha +")
    assert "odd [1]; ${x}.py has changed" in cmake_check(builder, 1)


def test_an_installed_package_is_checked_only_when_asked(project, builder, tmp_path):
    site = tmp_path / "site-packages"
    project.declare(SCALE_TABLE.replace("kernels.py", "acme.kernels"))
    (site / "acme").mkdir(parents=True)
    (site / "acme/__init__.py").write_text("")
    (project.folder / "kernels.py").rename(site / "acme/kernels.py")
    (site / "acme_ops-1.2.dist-info").mkdir()
    (site / "acme_ops-1.2.dist-info/METADATA").write_text("Name: acme-ops\nVersion: 1.2\n")
    (site / "acme_ops-1.2.dist-info/RECORD").write_text("acme/__init__.py,,\nacme/kernels.py,,\n")
    project.env["PYTHONPATH"] = site
    project.tool("vendor")
    lock = (project.folder / "precast.lock").read_text()
    assert "\npackage acme-ops 1.2\n" in lock
    assert " acme/kernels.py\n" in lock
    project.tool("check", "--packages")

    edit(site / "acme/kernels.py", "alpha *", "alpha +")
    project.tool("check")
    cmake_check(builder, 0)
    assert "acme/kernels.py" in project.tool("check", "--packages", status=1).stderr
    project.tool("vendor")
    assert (project.folder / "precast.lock").read_text() != lock


@pytest.mark.parametrize(
    ("old", "new", "status", "complaint"),
    [("version 1", "version 3", 3, "has version 3"), ("target ", "=======\n", 1, "is damaged")],
)
def test_a_lock_that_cannot_be_read(vendored, builder, old, new, status, complaint):
    edit(vendored.folder / "precast.lock", old, new)
    assert complaint in vendored.tool("check", status=status).stderr
    assert complaint in " ".join(cmake_check(builder, 1).split())
    # `vendor` fixes a damaged lock, and leaves a lock of a newer version alone.
    vendored.tool("vendor", status=3 if status == 3 else 0)
    assert (new in (vendored.folder / "precast.lock").read_text()) == (status == 3)


def test_a_tree_without_its_lock(vendored, builder):
    (vendored.folder / "precast.lock").unlink()
    assert "there is no precast.lock" in vendored.tool("check", status=1).stderr
    assert "precast.lock" in builder.configure(status=1)
