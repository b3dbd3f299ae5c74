"""What a policy was trained on: its task's settings, and its robot, with the model found and checked."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from sim2real.env import TaskConfig
from sim2real.errors import InputError
from sim2real.interface.record import version_1
from sim2real.physics import Randomization
from sim2real.registry import SCORECARDS, TASKS, needs_plugin
from sim2real.robot import RobotConfig
from sim2real.robot.copy import ModelFiles, difference
from sim2real.runs.folder import RunFolder
from sim2real.shipped import asset


class Trained(Protocol):
    """A policy, or a log of one. `name` is its file's path."""

    @property
    def name(self) -> str: ...

    @property
    def training(self) -> Mapping[str, Any]: ...


def check_plugins(policy: Trained) -> None:
    """Refuse to judge a policy without the plug-in that its task or its scorecard came from."""
    task, plugins = str(policy.training.get("task")), policy.training.get("plugins")
    for what, registry in (("task", TASKS), ("scorecard", SCORECARDS)):
        if isinstance(plugins, dict) and plugins.get(what) and not registry.plugin_of(task):
            raise needs_plugin(policy.name, f"{what} '{task}'", plugins[what])
    if task not in SCORECARDS:
        raise InputError(
            f"The task '{task}' of {policy.name} has no scorecard here. Add --plugin with the file that defines it."
        )


def own_settings(policy: Trained) -> Any:
    """The task's settings as plain data, from the file or from its run's folder; None if neither has them."""
    return policy.training.get("task_settings") or _run_config(policy).get("task")


def _stored_settings(policy: Trained) -> Any:
    return own_settings(policy) or version_1()["tasks"].get(str(policy.training.get("task")))


def knows_settings(policy: Trained) -> bool:
    """Whether `task_settings` has an answer."""
    return str(policy.training.get("task")) in TASKS and _stored_settings(policy) is not None


def task_settings(policy: Trained) -> Any:
    """The `Config` of the policy's task, as it was trained.

    A version 1 file does not hold it. It is then read from the run's config, or else is that release's default.
    """
    name = str(policy.training.get("task"))
    if not knows_settings(policy):
        check_plugins(policy)
        raise InputError(f"{policy.name} does not hold its task's settings. Give its run's folder instead.")
    config: type[TaskConfig] = TASKS[name].Config
    return config.parse(_stored_settings(policy), f"The task's settings in {policy.name}")


def known_settings(policy: Trained) -> Any:
    """As `task_settings`; None if the policy is another trainer's, or its task is not known here."""
    ours = "robot" in policy.training and str(policy.training.get("task")) in TASKS
    return task_settings(policy) if ours and knows_settings(policy) else None


def trial_scenery(policy: Trained) -> Any:
    """What the policy's task puts into the robot's world; None if that task is not known here."""
    name = str(policy.training.get("task"))
    has_scenery = name in TASKS and TASKS[name].Config.scenery is not TaskConfig.scenery
    return task_settings(policy).trial_scenery() if has_scenery and knows_settings(policy) else None


def trained_on(policy: Trained) -> Randomization:
    """The ranges that training reached; nominal values if the file does not say."""
    return Randomization.parse(policy.training.get("randomization", {}), policy.name)


def trained_robot(policy: Trained) -> RobotConfig:
    """The profile that the policy was trained with. In its run's folder, that reads the run's own copy of the model."""
    robot = RobotConfig.parse(policy.training.get("robot"), f"The robot of {policy.name}").portable()
    if robot.scale is None:
        raise InputError(f"The robot of {policy.name} has no scale, so the file is damaged. Export it again.")
    if stored := _run_config(policy):
        robot = in_run(robot.model_copy(update={"path": stored["robot"]["path"]}), _folder(policy))
    return robot.model_copy(update={"battery": robot.battery.trained_at(trained_on(policy).vin_range)})


def in_run(robot: RobotConfig, run: RunFolder) -> RobotConfig:
    """With the run's own copy of the model. A version 1 run has none, and its model may have moved along with it."""
    name = Path(robot.path).name
    candidates = [run.model / name]
    if Path(robot.path).is_absolute() and not Path(robot.path).is_file():
        candidates += [folder / name for folder in (run.path, *run.path.resolve().parents[:2])]
    found = next((file for file in candidates if file.is_file()), None)
    return robot.model_copy(update={"kept_at": found and str(found.resolve())})


def check_model(robot: RobotConfig) -> None:
    """Refuse a model that is not the one with the profile's digest. A shipped one may change with a release."""
    try:
        file = robot.file()
    except InputError as error:
        if robot.digest is None:
            raise
        raise InputError(f"{error} A policy file does not hold its model, and its run's folder does.") from None
    if robot.digest not in (None, ModelFiles(file).digest) and not file.is_relative_to(asset()):
        raise InputError(
            f"{file} is not the model that was trained on: it has been changed. Restore it, or use the run's folder, "
            "which has a copy. To judge the policy on another model, name that with robot.path=FILE."
        )


def model_note(trained: RobotConfig, used: RobotConfig) -> str | None:
    """What to say if `used` is not the model that was trained on, or if that model's own file has changed since."""
    if trained.digest is None:  # Version 1 has only the file's name to go by.
        if used.portable_path() != trained.portable_path():
            return f"{used.portable_path()} is not the model that was trained on, which was {trained.portable_path()}."
        if used.kept_at and Path(used.path).is_absolute() and not Path(used.path).is_file():
            return f"{used.path} is gone, so {used.kept_at} is taken for it. Name any other with robot.path=FILE."
        return None
    if ModelFiles(used.file()).digest != trained.digest:
        return f"{used.portable_path()} is not the model that was trained on{changed(trained, used.file())}."
    with suppress(InputError):  # The original need not be there at all.
        original = trained.model_copy(update={"kept_at": None}).file()
        if used.kept_at and ModelFiles(original).digest != trained.digest:
            return (
                f"{trained.portable_path()} has changed since training{changed(trained, original)}. The run's own copy "
                "is used. To judge the policy on the new model, name it with robot.path=FILE."
            )
    return None


def changed(trained: RobotConfig, other: Path) -> str:
    """The end of a sentence on how `other` differs from the run's own copy of the model; empty if that is not known."""
    with suppress(InputError):
        if trained.kept_at and (found := difference(trained.file(), other)):
            return f": {found}"
    return ""


def _folder(policy: Trained) -> RunFolder:
    folder = Path(policy.name).parent
    return RunFolder(folder.parent if folder.name == "checkpoints" else folder)


def _run_config(policy: Trained) -> dict[str, Any]:
    """The config beside the policy, if it is that of the policy's own run; otherwise empty."""
    with suppress(InputError, KeyError, TypeError):
        stored, record = _folder(policy).read_config(), policy.training
        robot = RobotConfig.parse(stored["robot"])
        same_model = robot.portable_path() == record["robot"]["path"] and record["robot"].get("digest") in (
            None,
            robot.digest,
        )
        if same_model and (stored["task"]["name"], stored["seed"]) == (record["task"], record["seed"]):
            return stored
    return {}
