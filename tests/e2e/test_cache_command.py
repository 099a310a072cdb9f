"""`precast cache`: statistics, and eviction."""

import os
import shutil

from harness.project import SCALE_TABLE


def compiles(project, *arguments, env=None):
    shutil.rmtree(project.out, ignore_errors=True)
    return project.json("build", "--sources-only", "-j1", *arguments, env=env)["compiled"]


def test_the_least_recently_used_entries_are_evicted_first(cold_project, tmp_path):
    project, folder = cold_project.declare(SCALE_TABLE), tmp_path / "cache"
    assert project.json("cache")["entries"] == 0
    assert compiles(project, "--target", "sm_80,sm_90a") == 4
    (folder / "notes.txt").write_text("not an entry")
    for entry in folder.glob("??/*"):
        os.utime(entry, (1000, 1000))
    assert compiles(project) == 0

    before = project.json("cache", "stats")
    assert (before["hits"], before["misses"]) == (2, 4)
    assert before["entries"] == len(list(folder.glob("??/*")))
    unused = [entry for entry in folder.glob("??/*") if entry.stat().st_mtime == 1000]
    limit = before["bytes"] - sum(-(-entry.stat().st_size // 4096) * 4096 for entry in unused)
    after = project.json("cache", "evict", "--max-size", f"{limit // 1024}KiB")
    assert (after["bytes"], after["removed_entries"]) == (limit, len(unused))
    assert compiles(project) == 0

    assert compiles(project, "--target", "sm_80", env={"PRECAST_CACHE_SIZE": "40k"}) == 2
    assert 0 < project.json("cache")["bytes"] <= 40 << 10
    project.tool("cache", "clear")
    assert [project.json("cache")[key] for key in ("entries", "hits", "misses")] == [0, 0, 0]
    assert (folder / "notes.txt").exists()


def test_a_wrong_size_is_named(project):
    assert (
        "--max-size is `big`" in project.tool("cache", "evict", "--max-size=big", status=2).stderr
    )
    refusal = project.declare().tool("build", status=2, env={"PRECAST_CACHE_SIZE": "-1G"}).stderr
    assert "PRECAST_CACHE_SIZE" in refusal
