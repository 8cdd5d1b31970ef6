"""Keys that users write in YAML, for configs and sidecars: each means what it appears to."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from pulsegate.errors import PulsegateError

from .text import decoded

Keys = dict[str, Any]

MOST_BYTES = 1 << 16
MOST_VALUES = 10_000  # with every alias written out
LARGEST_NUMBER = 1e15  # and the inverse is the smallest but zero

S = TypeVar("S", bound=BaseModel)


class Section(BaseModel):
    """A block of keys; an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML would keep the last of two equal keys, and lose the first without a word."""
        names = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        if twice := [name for name, count in names.items() if count > 1]:
            raise PulsegateError(f"the key {twice[0]} is given twice")
        return super().construct_mapping(node, deep)

    def construct_document(self, node: yaml.Node) -> Any:
        @cache
        def size(node: yaml.Node | tuple[yaml.Node, ...]) -> int:
            parts = node if isinstance(node, tuple) else node.value
            return 1 if isinstance(parts, str) else max(1, sum(map(size, parts)))

        if size(node) > MOST_VALUES:
            raise PulsegateError(f"with its aliases written out it has over {MOST_VALUES:,} values")
        return super().construct_document(node)

    def construct_number(self, node: yaml.ScalarNode) -> object:
        """YAML 1.1 takes 016000 for octal, and 1:30 for 90."""
        if re.fullmatch(r"[-+]?[\d_]+", node.value):
            return int(node.value.replace("_", ""))
        if ":" in node.value:
            return node.value
        return yaml.SafeLoader.yaml_constructors[node.tag](self, node)


for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_number)


def read_keys(path: Path) -> Any:
    """The file's content; an empty file has no keys."""
    if path.stat().st_size > MOST_BYTES:
        raise PulsegateError(f"{path} is too large to be a config: the limit is 64 KiB")
    try:
        return deepcopy(_parsed(path.read_bytes()))
    except (yaml.YAMLError, ValueError, LookupError, TypeError, RecursionError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>", ', "in ").split())
        raise PulsegateError(f"{path} is not YAML: {cause}") from error
    except PulsegateError as error:
        raise PulsegateError(f"{path}: {error}") from error


@lru_cache(8)
def _parsed(content: bytes) -> Any:
    """PyYAML is slow, and the hundreds of designs of an array have one config."""
    return yaml.load(decoded(content), _Loader) or {}


def validated(schema: type[S], keys: object, path: Path) -> S:
    given = dict(leaves(keys))
    for name, value in given.items():
        with suppress(ValueError):  # YAML 1.1 leaves 1e300 as text, for pydantic to convert
            if (size := abs(float(str(value)))) > LARGEST_NUMBER or 0 < size < 1 / LARGEST_NUMBER:
                raise PulsegateError(f"{path}: {name}: a number's size must be 0, or 1e-15 to 1e15")
    try:
        section = schema.model_validate(keys)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
        raise PulsegateError(f"{path}: {'; '.join(f.lstrip(': ') for f in faults)}") from error
    for name, value in leaves(section.model_dump(mode="json")):
        if isinstance(given.get(name), bool) and type(value) in (int, float):
            raise PulsegateError(f"{path}: {name}: a number is needed, not yes or no")
    return section


def leaves(value: object, key: str = "") -> Iterator[tuple[str, object]]:
    """The single values at or under `key`, by their dotted names."""
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{key}.{name}" if key else str(name))
    else:
        yield key, value
