"""A hook for MkDocs, which fills the API page from the table of public names in docs/architecture.md."""

import re
from pathlib import Path
from typing import Any


def on_page_markdown(markdown: str, page: Any, config: Any, **_: Any) -> str:
    if page.file.src_uri != "api.md":
        return markdown
    table = Path(config.docs_dir, "architecture.md").read_text(encoding="utf-8")
    parts = ["# API reference"]
    for module, names in re.findall(r"^\| `(sim2real[\w.]*)` \| (.*) \|$", table, re.MULTILINE):
        source = module.replace("sim2real.tasks", "tasks")  # It lies at the top of the checkout.
        paths = [f"{source}.{name}" for name in re.findall(r"`(\w+)`", names)] or [source]
        parts += [f"## {module}", *(f"::: {path}" for path in paths)]
    return "\n\n".join(parts)
