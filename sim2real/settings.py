"""What every typed config has in common: strict validation, ranges, and one-line messages."""

from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Self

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


class Settings(pydantic.BaseModel):
    """Immutable names and numbers. Unknown keys and non-finite numbers are errors."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in values.keys() - cls.model_fields.keys():
                raise unknown("key", str(key), cls.model_fields)
        return values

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


def asset(*parts: str) -> Path:
    """The path of a file or folder shipped under assets/."""
    return Path(str(resources.files("sim2real.assets"))).joinpath(*parts)
