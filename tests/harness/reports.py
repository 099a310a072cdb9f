"""Reads the report of `precast test --json`."""


def passed_entry_points(report):
    """Checks that no case failed, and that each variant of each entry point ran a case.

    Returns the symbols of the entry points, sorted.
    """
    for entry in report["entry_points"]:
        assert [case for case in entry["cases"] if not case["ok"]] == []
        assert any(not case["skipped"] for case in entry["cases"]), entry
        assert [variant for variant in entry["variants"] if not variant["reached"]] == []
    return sorted(entry["symbol"] for entry in report["entry_points"])
