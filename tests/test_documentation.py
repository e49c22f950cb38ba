"""The manual's examples and the notebooks run, and the manual's links lead somewhere."""

import json
import re
from pathlib import Path

import matplotlib
import pytest

from scr_jax import terms

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The one that runs a flag file downloads its data; .ci/check-notebooks runs it.
NOTEBOOKS = [path for path in sorted(ROOT.glob("notebooks/*.ipynb")) if path.stem != "paper_table"]


def code_of(path):
    if path.suffix == ".md":
        return re.findall(r"```python\n(.*?)```", path.read_text(), re.DOTALL)
    return ["".join(cell["source"]) for cell in json.loads(path.read_text())["cells"] if cell["cell_type"] == "code"]


@pytest.mark.parametrize("path", [*filter(code_of, PAGES), *NOTEBOOKS], ids=lambda path: path.name)
def test_examples_run(path, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    known, names = set(terms.TERMS), {}
    try:
        exec("\n".join(code_of(path)), names)
    finally:
        for added in set(terms.TERMS) - known:
            del terms.TERMS[added]
    assert names["model"].__sklearn_is_fitted__()


def test_links_exist():
    links = [page.parent / link for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links
    assert [link for link in links if not link.exists()] == []
