"""The record of its training that a policy carries, and a robot's log copies. It is plain data.

| Key | Holds |
|---|---|
| `task`, `task_settings` | The task's name, and its whole config. Version 1 did not keep the config |
| `robot` | The robot's profile, with the digest of its model |
| `held` | The joints that their servos held, with the positions, if there were any |
| `actuator`, `real_actuator`, `algorithm`, `seed`, `num_envs`, `init_from`, `engine`, `steps`, `version` | As trained |
| `command_limits` | The lowest and the highest values of each command block in training. Version 1 did not keep them |
| `difficulty`, `randomization` | How far the curriculum came, and the ranges that were drawn from there |
| `plugins` | The files that its task, scorecard and terms came from, if any did |
| `verdict` | The scorecard's result, once the file has been judged |
"""

from collections.abc import Mapping
from typing import Any

from sim2real.files import read_json
from sim2real.shipped import asset

RECORD_VERSION = 2


def version_1() -> dict[str, Any]:
    """What version 1 took for granted of every `robot`, and the settings of its `tasks` as they were shipped."""
    return read_json(asset("version_1.json"))


def upgraded_record(record: dict[str, Any]) -> dict[str, Any]:
    """A record in today's form. Another trainer's has only `task`, and stays as it is."""
    if "format_version" in record or not isinstance(record.get("robot"), dict):
        return record
    return record | {"robot": upgraded_profile(record)}


def upgraded_profile(config: Mapping[str, Any]) -> dict[str, Any]:
    """The robot of a version 1 config or record. Nothing was scaled with it, and it trained with the daemon."""
    return dict(version_1()["robot"] | config["robot"])
