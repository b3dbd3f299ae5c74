"""A user's folder of configs, as a source for Hydra.

Hydra's own source cannot read UTF-16, and misses a `# @package` line that follows a byte-order mark.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile
from pathlib import Path

import yaml
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sim2real.errors import InputError
from sim2real.files import MEGABYTE, read_text, user_path

SUFFIXES = (".yaml", ".yml")
_FIRST: ContextVar[Sequence[str]] = ContextVar("sources that come first", default=())


class UserConfigs(ConfigSource):
    @staticmethod
    def scheme() -> str:
        return "folder"

    def _file(self, config_path: str) -> Path:
        names = [Path(self.path, config_path.removesuffix(".yaml") + suffix) for suffix in SUFFIXES]
        found = [name for name in names if name.is_file()]
        if len(found) > 1:
            raise InputError(f"{found[0]} and {found[1].name} are one config. Remove or rename one.")
        return (found or names)[0]

    def load_config(self, config_path: str) -> ConfigResult:
        file = self._file(config_path)
        text = read_text(file, MEGABYTE)
        try:
            config, header = OmegaConf.create(text), self._get_header_dict(_directives(text))
        except (yaml.YAMLError, OmegaConfBaseException, ValueError, AssertionError, RecursionError) as error:
            problem = " ".join(str(error).replace('in "<unicode string>", ', "at ").split()) or "it has no keys"
            raise InputError(f"{file} is not a valid config ({problem}). Mend it.") from None
        if not isinstance(config, DictConfig):
            raise InputError(f"{file} holds a list. Write it as lines of `key: value`.")
        if isinstance(OmegaConf.to_container(config).get("run_dir"), float):  # type: ignore[union-attr]
            raise InputError(f"{file}: run_dir is read as a number, which would lose its zeros. Put it in quotes.")
        if Path(config_path).parts[0] == "robot":
            _anchor(config, file.parent)
        return ConfigResult(self.provider, f"{self.scheme()}://{self.path}", config, header)

    def available(self) -> bool:
        return self.is_group("")

    def is_group(self, config_path: str) -> bool:
        return Path(self.path, config_path).is_dir()

    def is_config(self, config_path: str) -> bool:
        return self._file(config_path).is_file()

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        patterns = [(ObjectType.GROUP, "*/"), *((ObjectType.CONFIG, f"*{suffix}") for suffix in SUFFIXES)]
        wanted = [pattern for kind, pattern in patterns if results_filter in (None, kind)]
        return sorted({file.stem for pattern in wanted for file in Path(self.path, config_path).glob(pattern)})


def _directives(text: str) -> str:
    """The `# @package` lines above the first key. Hydra would stop at any other comment, or at `---`."""
    lines = takewhile(lambda line: line in ("", "---") or line.startswith("#"), map(str.strip, text.splitlines()))
    return "\n".join(line for line in lines if line.lstrip("# ").startswith("@package"))


def _anchor(profile: DictConfig, folder: Path) -> None:
    """The files that a profile names are found from its own folder first, so that the two can move together."""
    for node, key in ((profile, "path"), (profile, "bus"), (profile.get("servos"), "params")):
        name = OmegaConf.to_container(node).get(key) if isinstance(node, DictConfig) else None  # type: ignore[union-attr]
        if isinstance(name, str) and os.path.isfile(file := folder.resolve() / name.replace("\\${", "${")):  # noqa: PTH113
            node[key] = os.path.normpath(file).replace("${", "\\${")


class _UsersFirst(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for location in _FIRST.get():
            search_path.prepend("--config-dir", location)


@contextmanager
def coming_first(locations: Sequence[str]) -> Iterator[None]:
    """A Hydra that starts in here looks in these before the shipped configs, where `hydra.searchpath` looks after."""
    for plugin in (UserConfigs, _UsersFirst):
        Plugins.instance().register(plugin)
    token = _FIRST.set(locations)
    try:
        yield
    finally:
        _FIRST.reset(token)


def search_path(config_dir: str | Path | None) -> list[str]:
    """The override that adds a user's folder of configs. Where it has one of a shipped config's name, it wins."""
    if config_dir is None:
        return []
    if not (folder := user_path(config_dir)).is_dir():
        raise InputError(f"--config-dir: there is no folder '{config_dir}'. Check the path.")
    location = f"{UserConfigs.scheme()}://{folder.resolve()}"
    return [f"hydra.searchpath={json.dumps([location], ensure_ascii=False)}"]
