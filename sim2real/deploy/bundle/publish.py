"""Uploads a bundle to the Hugging Face Hub, with its README as the model card."""

import hashlib
import html
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelCardData, hf_hub_url

from sim2real import hub
from sim2real.deploy.bundle.folder import FILES, documents_of, is_bundle
from sim2real.deploy.bundle.manifest import EXPORTER, MANIFEST
from sim2real.deploy.bundle.readme import PREVIEW, PREVIEW_LINK
from sim2real.errors import InputError
from sim2real.files import read_bytes, read_json, read_text
from sim2real.runtime import Policy


@dataclass(frozen=True)
class Bundle:
    """The files that `export` wrote, by name, and nothing else that lies in their folder."""

    files: dict[str, bytes]
    readme: str
    passed: bool

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (is_bundle(folder) and (folder / "README.md").is_file()):
            raise InputError(f"{folder} is not a bundle. Make one with `sim2real export RUN --out DIR`.")
        names = [name for name in (*FILES, *documents_of(folder)) if name != PREVIEW or (folder / name).exists()]
        files, manifest = {name: read_bytes(folder / name, hub.LARGEST) for name in names}, read_json(folder / MANIFEST)
        if manifest["training"].get("sha256") != hashlib.sha256(files["policy.onnx"]).hexdigest():
            raise InputError(f"The policy in {folder} is not the one that its scorecard describes. Export it again.")
        verdicts = [manifest.get("eval"), Policy.load(folder).training.get("verdict", {"passed": True})]
        passed = all(isinstance(card, dict) and card.get("passed") is True for card in verdicts)
        return cls(files, read_text(folder / "README.md"), passed)

    def model_card(self, repository: str) -> str:
        """Its README, with the video shown and the repository's name filled in. An owner's own front matter stays."""
        text = self.readme.replace("USER/REPOSITORY", repository)
        video = f'<video controls loop muted src="{html.escape(hf_hub_url(repository, PREVIEW))}"></video>'
        text = text.replace(PREVIEW_LINK, f"{video}\n\n{PREVIEW_LINK}")
        tags = ["onnx", "reinforcement-learning", "sim2real", *["failed-scorecard"] * (not self.passed)]
        data = ModelCardData(library_name=EXPORTER, pipeline_tag="robotics", tags=tags)
        return text if text.startswith("---") else f"---\n{data.to_yaml()}\n---\n\n{text}"


def publish(bundle: Bundle, repository: str, public: bool) -> str:
    """In one commit. Return the repository's address."""
    if not re.fullmatch(hub.REPOSITORY, repository, re.ASCII):
        raise InputError(f"{repository!r:.200} is not a repository's name. Write it as USER/REPOSITORY.")
    api, files = HfApi(), bundle.files | {"README.md": bundle.model_card(repository).encode()}
    with hub.explained(repository):
        address = api.create_repo(repository, private=not public, exist_ok=True)
        before = api.model_info(repository)
        if not (before.private or public):
            raise InputError(f"{repository} exists and is public. Add --public, or choose another name.")
        # An earlier policy's video must not be shown as this one's.
        stale = {file.rfilename for file in before.siblings or ()} & ({PREVIEW} - files.keys())
        changes: list[CommitOperationAdd | CommitOperationDelete] = [*map(CommitOperationDelete, stale)]
        changes += [CommitOperationAdd(name, content) for name, content in files.items()]
        api.create_commit(repository, changes, commit_message="Upload a policy and its scorecard")
        if public and before.private:
            api.update_repo_settings(repository, private=False)
    return str(address)
