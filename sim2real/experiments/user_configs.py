"""A user's folder of configs, as a source for Hydra.

Hydra's own source cannot read UTF-16, and misses a `# @package` line that follows a byte-order mark.
"""

import json
from pathlib import Path

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sim2real.errors import InputError
from sim2real.files import MEGABYTE, read_text


class UserConfigs(FileConfigSource):
    @staticmethod
    def scheme() -> str:
        return "folder"

    def load_config(self, config_path: str) -> ConfigResult:
        file = Path(self.path) / self._normalize_file_name(config_path)
        text = read_text(file, MEGABYTE)
        try:
            config, header = OmegaConf.create(text), self._get_header_dict(text)
        except (yaml.YAMLError, OmegaConfBaseException, ValueError, AssertionError, RecursionError) as error:
            problem = " ".join(str(error).replace('in "<unicode string>", ', "at ").split()) or "it has no keys"
            raise InputError(f"{file} is not a valid config ({problem}). Mend it.") from None
        if not isinstance(config, DictConfig):
            raise InputError(f"{file} holds a list. Write it as lines of `key: value`.")
        return ConfigResult(self.provider, f"{self.scheme()}://{self.path}", config, header)


def search_path(config_dir: Path | None) -> list[str]:
    """The override that adds a user's folder of configs."""
    if config_dir is None:
        return []
    if not config_dir.is_dir():
        raise InputError(f"--config-dir: there is no folder '{config_dir}'. Check the path.")
    SourcesRegistry.instance().register(UserConfigs)
    location = f"{UserConfigs.scheme()}://{config_dir.resolve()}"
    return [f"hydra.searchpath=[{json.dumps(location, ensure_ascii=False)}]"]
