"""The examples in the README and the docs run, and print what they say that they print."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.generated import assert_is_current
from tests.support.server import OPWIRE, ROOT, environment

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(language):
    return [
        pytest.param(block, id=page.name)
        for page in PAGES
        for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
    ]


def printed(*words):
    env = environment(PATH=f"{OPWIRE.parent}{os.pathsep}{os.environ['PATH']}")
    return subprocess.check_output(words, env=env, text=True, timeout=300).splitlines()


@pytest.mark.parametrize("block", blocks("python"))
def test_python_prints_what_its_comments_say(server, block):
    expected = re.findall(r"print\(.*\)  # (.*)", block)
    assert expected
    code = block.replace("127.0.0.1:8001", server.grpc_address).replace(":8000", f":{server.port}")
    assert printed(sys.executable, "-c", code) == expected


@pytest.mark.parametrize("block", blocks("console"))
def test_commands_print_what_follows_them(server, block):
    _, *commands = re.split(r"^\$ ", block.replace(":8000", f":{server.port}"), flags=re.M)
    assert commands
    for line, *expected in map(str.splitlines, commands):
        assert printed("sh", "-c", line) == expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
        anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
        assert not anchor or anchor in anchors


def test_the_op_reference_page_is_current():
    assert_is_current("ops.md", "\n".join(printed("opwire", "ops", "--markdown")) + "\n")
