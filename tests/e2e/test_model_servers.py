"""How `precast generate` speaks to different servers, and reads the replies of reasoning models."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import ROOT

# Neither reply parses, so the verifier rejects them quickly.
ANSWER = "class ModelNew: the answer\n"
DRAFT = "```python\nclass ModelNew: a draft, which is longer than the answer\n```\n"
FENCED = f"```python\n{ANSWER}```\n"


def says(content):
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": "stop"}]}


@pytest.fixture
def server(project):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            served.paths.append(self.path)
            served.requests.append(request)
            status, body = served.answer(request)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *arguments):
            pass

    def generate(answer, rounds=1, path="/v1", status=1):
        served.answer = answer
        task = ROOT / "tests/tasks/elementwise_add.py"
        url = f"http://127.0.0.1:{served.server_port}{path}"
        options = ("--model-url", url, "--rounds", rounds, "--max-tokens", 99, "--device", "cpu")
        env = {"no_proxy": "127.0.0.1", "PRECAST_MODEL_KEY": "a-key"}
        return project.tool("generate", task, "-o", "out.py", *options, status=status, env=env)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.paths, served.requests, served.generate = [], [], generate
        threading.Thread(target=served.serve_forever, args=[0.01]).start()
        yield served
        served.shutdown()


def limits_sent(server):
    return [{k: v for k, v in request.items() if "tokens" in k} for request in server.requests]


def cut_off(_request=None):
    """Returns a cut-off reply. It is not verified, so it makes the cheapest round."""
    return says("```python\n")


def test_a_server_that_rejects_max_tokens_gets_the_newer_name_from_then_on(server):
    def answer(request):
        message = "'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
        return (400, {"error": {"message": message}}) if "max_tokens" in request else cut_off()

    server.generate(answer, rounds=2)
    assert limits_sent(server) == [{"max_tokens": 99}, *[{"max_completion_tokens": 99}] * 2]


def test_an_older_server_gets_only_max_tokens(server):
    server.generate(cut_off, rounds=2)
    assert limits_sent(server) == [{"max_tokens": 99}] * 2


def test_a_limit_that_is_wrong_under_both_names_shows_both_errors(server):
    def answer(request):
        return 400, "max_tokens is too large" if "max_tokens" in request else "an unknown field"

    said = server.generate(answer, status=3).stderr
    assert "max_tokens is too large" in said
    assert "an unknown field" in said


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("/v1?api-version=1", "/v1/chat/completions?api-version=1"),
        ("/v1/?to=/a/&b=%2F/", "/v1/chat/completions?to=/a/&b=%2F/"),
        ("/v1/chat/completions?v=1", "/v1/chat/completions?v=1"),
        ("?next=/chat/completions", "/chat/completions?next=/chat/completions"),
        ("/v1#part", "/v1/chat/completions"),
    ],
)
def test_the_path_goes_before_a_query(server, given, sent):
    server.generate(cut_off, path=given)
    assert server.paths == [sent]


def test_code_comes_from_the_answer_and_never_from_the_reasoning(project, server):
    """tests/unit/replies_test.cpp has more forms."""
    replies = [
        f"<think>\n{DRAFT}</think>\n\n{FENCED}",
        f"The template opened it.\n{DRAFT}</think>{FENCED}",
        [{"type": "thinking", "thinking": DRAFT}, {"type": "text", "text": FENCED}],
    ]
    server.generate(lambda _: says(replies.pop(0)), rounds=3)
    solutions = project.folder.glob("out.rounds/*/solution.py")
    assert [solution.read_text() for solution in solutions] == [ANSWER] * 3


def test_reasoning_that_never_ends_is_a_reply_that_is_cut_off(project, server):
    said = server.generate(lambda _: says(f"<think>\n{DRAFT}"), rounds=2).stderr
    assert "the reply is cut off" in said
    assert "a draft" in (project.folder / "out.rounds/1/reply.md").read_text()
    assert "a draft" not in server.requests[1]["messages"][1]["content"]
