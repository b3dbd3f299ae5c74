"""What every typed config has in common: strict validation, ranges, and one-line messages."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, Self, get_args, get_origin

import pydantic

from sim2real.errors import InputError, unknown


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    low, high = bounds
    if low > high:
        raise ValueError(f"the range [{low:g}, {high:g}] is reversed. Write [{high:g}, {low:g}]")
    return bounds


Positive = Annotated[float, pydantic.Field(gt=0)]
NonNegative = Annotated[float, pydantic.Field(ge=0)]
Share = Annotated[float, pydantic.Field(ge=0, le=1)]
Count = Annotated[int, pydantic.Field(gt=0)]
Range = Annotated[tuple[float, float], pydantic.AfterValidator(_ordered)]
PositiveRange = Annotated[tuple[Positive, Positive], pydantic.AfterValidator(_ordered)]
NonNegativeRange = Annotated[tuple[NonNegative, NonNegative], pydantic.AfterValidator(_ordered)]


def _choices(annotation: Any) -> Iterator[str]:
    """The names that a field's type allows."""
    for part in get_args(annotation):
        if get_origin(annotation) is Literal:
            yield from [part] if isinstance(part, str) else []
        elif get_origin(annotation) is not dict:
            yield from _choices(part)


def _flag_as_number(given: Any, parsed: Any) -> bool:
    """Pydantic takes true for 1, and YAML takes `on` and `yes` for true."""
    if isinstance(given, list | tuple) and isinstance(parsed, tuple):
        return any(map(_flag_as_number, given, parsed))
    if isinstance(given, dict) and isinstance(parsed, dict):
        return any(_flag_as_number(value, parsed.get(key)) for key, value in given.items())
    return isinstance(given, bool) and type(parsed) in (int, float)


class Settings(pydantic.BaseModel):
    """Immutable names and numbers. Unknown keys and non-finite numbers are errors; choices take any letter case."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _as_meant(cls, values: Any, validate: Callable[[Any], Self]) -> Self:
        if not isinstance(values, dict):
            return validate(values)
        spelt = {}
        for key, value in values.items():
            if key not in cls.model_fields:
                raise unknown("key", str(key), cls.model_fields)
            if isinstance(value, str):
                choices = _choices(cls.model_fields[key].annotation)
                spelt[key] = next((name for name in choices if name.lower() == value.lower()), value)
        settings = validate(values | spelt)
        for key, value in values.items():
            if _flag_as_number(value, getattr(settings, key)):
                raise ValueError(f"{key} takes a number, not true or false")
        return settings

    @classmethod
    def parse(cls, values: Any, where: str = "") -> Self:
        """Validate plain data. `where` names the key or file that it came from in the message."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            key = ".".join(part for part in first["loc"] if isinstance(part, str))
            if first["type"] == "value_error":
                problem = str(first["ctx"]["error"])
            elif first["type"] == "missing":
                problem = (
                    "a value is missing. Add it" if isinstance(first["loc"][-1], str) else "write it as [low, high]"
                )
            else:
                problem = f"{first['msg'].replace('Input should', 'must')}, not {str(first['input'])[:60]!r}"
            raise InputError(": ".join(filter(None, [where, key, problem.rstrip(".") + "."]))) from None

    def plain(self) -> dict[str, Any]:
        """The settings as dictionaries, lists, strings and numbers, which `parse` reads back."""
        return self.model_dump(mode="json", serialize_as_any=True)
