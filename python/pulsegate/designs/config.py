"""The keys that every design's config has. Each instrument adds its own sections."""

from fnmatch import fnmatchcase
from typing import ClassVar, Self

from pydantic import Field

from pulsegate.files.keys import Keys, Section, leaves
from pulsegate.firmware.target import Target


class BaseConfig(Section):
    # The keys that cannot change without training again, as patterns like `views.*.gain`.
    fixed_keys: ClassVar[tuple[str, ...]] = ()

    instrument: str = Field(description="`tes`, `gamma` or `model`")
    weights: str | None = Field(
        None, description="a trained folder, relative to this file, or a built-in design's name"
    )
    target: Target = Target()

    @classmethod
    def fixed_among(cls, value: object, key: str = "") -> Keys:
        """The values at or under `key` that the weights depend on, by their dotted names."""
        return {
            name: leaf
            for name, leaf in leaves(value, key)
            if any(fnmatchcase(f"{name}.", f"{pattern}.*") for pattern in cls.fixed_keys)
        }

    def lend(self, keys: Keys) -> Keys:
        """The keys of a config that borrows these weights, with any defaults but the fixed keys."""
        return keys

    def weights_fault(self, trained: Self) -> str | None:
        """Why weights trained with that config do not serve this one. Extend it for limits."""
        given, needed = (self.fixed_among(c.model_dump(mode="json")) for c in (self, trained))
        for key in given | needed:
            if given.get(key) != needed.get(key):
                now, then = (keys.get(key, "not set") for keys in (given, needed))
                return f"{key} is {now}, but the weights were trained with {then}"
        return None
