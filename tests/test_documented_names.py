"""The manual's lists against the code."""

import importlib
import re
from pathlib import Path

from registered import scorecard_in_place
from training_cases import standing_scorecard

from sim2real.physics import Randomization

DOCS = Path(__file__).parents[1] / "docs"


def test_the_public_api_exists_and_has_every_name_that_a_package_exports():
    rows = re.findall(r"^\| `(sim2real\.[\w.]+)` \| (.*) \|$", (DOCS / "architecture.md").read_text(), re.M)
    listed = {module: set(re.findall(r"`(\w+)`", names)) for module, names in rows}
    for name, names in listed.items():
        assert all(hasattr(importlib.import_module(name), attribute) for attribute in names), name
    for file in (DOCS.parent / "sim2real").glob("*/__init__.py"):
        if "__all__" in file.read_text():
            name = f"sim2real.{file.parent.name}"
            assert set(importlib.import_module(name).__all__) == listed.get(name), name


def test_the_architecture_pages_example_runs(capsys):
    (example,) = re.findall(r"```python\n(.*?)```", (DOCS / "architecture.md").read_text(), re.S)
    exec(example, {})
    assert capsys.readouterr().out == "(16, 14)\n"


def test_every_randomization_key_is_documented():
    page = (DOCS / "randomization.md").read_text()
    for key in Randomization.model_fields:
        assert f"`{key}`" in page or f"| `{key.removesuffix('_range')}` |" in page, key


def test_the_python_pages_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with scorecard_in_place(standing_scorecard):
        for example in re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.S):
            exec(example, {})
    assert capsys.readouterr().out == "True standing left_hip_yaw\n"
