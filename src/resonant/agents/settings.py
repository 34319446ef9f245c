"""An agent's settings: one frozen dataclass whose fields say what they mean and what they may be."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from math import inf, isfinite
from numbers import Real
from typing import Any, ClassVar, Self

from resonant.messages import listing, suggestion, whole_number


def setting(default: Any, doc: str, low: float = -inf, high: float = inf, choices: tuple[str, ...] = ()) -> Any:
    """A field of a `Settings` dataclass. Its type is that of its default; a default of None stands for a float."""
    return field(default=default, metadata={"doc": doc, "low": low, "high": high, "choices": choices})


@dataclass(frozen=True)
class Settings:
    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    @classmethod
    def build(cls, preset: str | None = None, **values: Any) -> Self:
        """The defaults, changed by the preset and then by the values."""
        if preset is not None and preset not in cls.PRESETS:
            hint = suggestion(str(preset), cls.PRESETS) if cls.PRESETS else "this agent has none"
            raise ValueError(f"there is no preset {preset!r}; {hint}")
        known = [each.name for each in fields(cls)]
        for name in values:
            if name not in known:
                raise ValueError(f"there is no setting {name}; {suggestion(name, known)}")
        return cls(**{**(cls.PRESETS[preset] if preset else {}), **values})

    def __post_init__(self) -> None:
        for each in fields(self):
            value = _checked(each.name, getattr(self, each.name), each.default, each.metadata)
            object.__setattr__(self, each.name, value)


def _checked(name: str, value: Any, default: Any, limits: Mapping[str, Any]) -> Any:
    """The value in its setting's own type, so that kernels always see one signature."""
    if value is None and default is None:
        return None
    if isinstance(default, bool | str):
        choices = limits["choices"] or (True, False)
        if value not in choices:
            raise ValueError(f"{name} cannot be {value!r}; choose from {listing(choices)}")
        return type(default)(value)
    low, high = limits["low"], limits["high"]
    if isinstance(value, bool) or not isinstance(value, Real) or not (isfinite(value) and low <= value <= high):
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
    return whole_number(name, value) if isinstance(default, int) else float(value)
