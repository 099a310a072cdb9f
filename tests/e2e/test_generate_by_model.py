"""`precast generate` with a language model, played by a script on loopback."""

import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import ROOT

KEY = "sk-not-to-be-shown"
TASK = """
import torch

class Model(torch.nn.Module):
    def forward(self, x, y):
        return x * torch.sigmoid(y)

def get_inputs():
    return [torch.randn(300), torch.randn(300)]

def get_init_inputs():
    return []
"""
RIGHT = (ROOT / "guides/example.md").read_text()
CODE = RIGHT.split("```")[1].removeprefix("python\n")
IMPURE = RIGHT.replace("return out", "return out + 0")


def says(text, finish="stop"):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": finish}]}


@pytest.fixture
def server(project):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            assert (self.path, request["model"]) == ("/v1/chat/completions", "small")
            served.keys.add(self.headers["Authorization"])
            served.prompts.append("".join(message["content"] for message in request["messages"]))
            status, body = served.script.pop(0)
            if status is None:
                return time.sleep(body)
            self.send_response(status)
            self.end_headers()
            return self.wfile.write(json.dumps(body).encode())

        def log_message(self, *arguments):
            pass

    def generate(script, *options, status):
        served.script = list(script)
        url = f"http://127.0.0.1:{served.server_port}/v1/"
        command = ("generate", "task.py", "-o", "out.py", "--model-url", url, "--model", "small")
        env = {"PRECAST_MODEL_KEY": KEY, "no_proxy": "127.0.0.1"}
        result = project.tool(*command, *options, status=status, env=env)
        kept = [path.read_text() for path in project.folder.rglob("*") if path.is_file()]
        assert KEY not in "".join([result.stdout, result.stderr, *kept])
        assert served.script == []
        return result.stderr

    project.write("task.py", TASK)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.prompts, served.keys, served.generate = [], set(), generate
        threading.Thread(target=served.serve_forever, args=[0.01]).start()
        yield served
        served.shutdown()


@pytest.mark.extended
def test_a_first_generation_and_its_repairs(project, server):
    project.write("sketch.txt", "one program for each 1024 elements")
    wrong = RIGHT.replace("* opening", "* opening * 2")
    script = [(429, {}), (None, 1.5), says(RIGHT[:300], "length"), says(wrong), says(RIGHT)]
    server.generate(script, "--sketch", "sketch.txt", "--model-timeout", "1", status=0)
    assert (project.folder / "out.py").read_text() == CODE
    assert server.keys == {f"Bearer {KEY}"}
    first, after_cut, after_wrong = server.prompts[2:]
    assert "one program for each 1024" in first
    assert "Write a shorter file" in after_cut
    for words in ("opening * 2", "2 times what they should be", "Round 1 failed: the reply is cut"):
        assert words in after_wrong
    kept = {path.name for path in (project.folder / "out.rounds/2").iterdir()}
    assert kept == {"prompt.md", "reply.md", "solution.py", "verdict.json"}


def test_a_modification_that_fails_three_times_alike(project, server):
    project.write("out.py", CODE)
    options = ("--previous", "out.py", "--request", "use blocks of 512")
    assert "in the same way three times" in server.generate([says(IMPURE)] * 3, *options, status=1)
    for words in ("The present solution", "use blocks of 512", "change nothing else"):
        assert words in server.prompts[0]
    assert (project.folder / "out.py").read_text() == CODE


def test_five_rounds_at_most(server):
    script = [says(RIGHT, "length"), says(RIGHT[:-20]), says(IMPURE), says(IMPURE), says("No.")]
    assert "there is no round left" in server.generate(script, status=1)


def test_what_no_code_can_mend(server):
    assert "status 401" in server.generate([(401, {"error": f"bad key {KEY}"})], status=3)
    assembly = 'tl.inline_asm_elementwise("nop", "=r,r", [i], tl.int32, True, 1) < count'
    said = server.generate(
        [says(RIGHT.replace("i < count", assembly))], "--device", "cpu", status=3
    )
    assert "no change to the code can mend that" in said


def test_a_command_gets_the_prompt(project):
    project.write("task.py", TASK)
    project.write("model.py", "import sys; open('seen', 'w').write(sys.stdin.read()); print('No.')")
    command = (
        "generate",
        "task.py",
        "-o",
        "out.py",
        "--model-command",
        f"{sys.executable} model.py",
    )
    project.tool(*command, "--rounds", "1", status=1)
    prompt = project.tool("generate", "task.py", "--print-prompt").stdout
    assert prompt.strip() == (project.folder / "seen").read_text().strip()
    assert (project.folder / "out.rounds/1/reply.md").read_text() == "No.\n"


@pytest.mark.parametrize(
    ("task", "target", "headings"),
    [
        ("matmul_linear_gelu", "sm_90a", ["Elementwise operations", "Products and convolutions"]),
        ("interpolate_nearest", "ascend910b", ["Interpolation"]),
    ],
)
def test_a_prompt_has_the_guides_of_its_task(project, task, target, headings):
    prompt = project.json(
        "generate", ROOT / f"tests/tasks/{task}.py", "--print-prompt", "-t", target
    )
    found = [line[2:] for line in prompt["system"].splitlines() if line.startswith("# ")]
    assert found == ["Your job", "Triton", "Hardware", "An example", *headings]
    assert ("132 multiprocessors" if target == "sm_90a" else "192 KiB") in prompt["system"]
