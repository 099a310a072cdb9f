"""The completion scripts, each run by its shell."""

import re

import pytest

from harness import TOOL
from harness.project import run

# Bash and zsh complete only on a terminal, so the test sets up the variables that their functions
# read.
ASK = {
    "bash": [
        "--norc",
        "-c",
        'source "$1"; read -ra COMP_WORDS <<<"$2"; [[ $2 == *" " ]] && COMP_WORDS+=("")\n'
        "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); $(complete -p precast | grep -o '_precast')\n"
        'printf "%s\\n" "${COMPREPLY[@]:-notes.txt}"',
        "bash",
    ],
    "zsh": [
        "-fc",
        'compdef() { completer=$1 }; _files() { print notes.txt }; source "$1"\n'
        "_describe() { print -rl -- ${${(M)reply:#$words[CURRENT]*}%%:*} }\n"
        'words=("${(@s: :)2}"); CURRENT=$#words; $completer',
        "zsh",
    ],
    "fish": ["--no-config", "-c", "source $argv[1]; complete -C $argv[2] | cut -f1"],
}
OTHER_SHELLS = [
    pytest.param(name, marks=pytest.mark.extended(needs=[name])) for name in ("zsh", "fish")
]


@pytest.fixture(params=["bash", *OTHER_SHELLS])
def complete(request, tmp_path):
    shell = request.param
    script = tmp_path / ".script"
    script.write_text(run(TOOL, "completions", shell).stdout)
    (tmp_path / "notes.txt").touch()
    env = {"XDG_CONFIG_HOME": tmp_path / ".home", "XDG_DATA_HOME": tmp_path / ".home"}
    return lambda line: set(
        run(shell, *ASK[shell], script, line, cwd=tmp_path, env=env).stdout.split()
    )


def subcommands(*command):
    listed = run(TOOL, *command, "--help").stdout.partition("Subcommands:")[2]
    return set(re.findall(r"^  (\w[\w-]*)", listed, re.MULTILINE))


def test_completion_offers_what_the_help_lists(complete):
    assert {"build", "completions"} < subcommands() == complete("precast ")
    for command in subcommands():
        if inner := subcommands(command):
            assert complete(f"precast {command} ") == inner
    for command in ("build", "generate"):
        usage = run(TOOL, command, "--help").stdout
        options = set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", usage, re.MULTILINE))
        assert complete(f"precast {command} --") == options | {"--directory", "--json", "--version"}


def test_completion_depends_on_the_earlier_words(complete):
    assert complete("precast -C build ve") == {"vendor", "verify"}
    assert complete("precast --json test --locked --device ") == {"gpu", "cpu"}
    assert complete("precast test --device cpu --st") == {"--strict"}
    assert complete("precast completions ") == {"bash", "fish", "zsh"}
    assert complete("precast lint n") == complete("precast build --out n") == {"notes.txt"}
