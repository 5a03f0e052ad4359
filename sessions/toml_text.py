"""Keys and values as TOML on one line, for writing and for editing a study file."""

from collections.abc import Mapping

import tomlkit


def toml_key(name: str) -> str:
    return tomlkit.key(name).as_string()


def toml_value(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{toml_key(key)} = {toml_value(item)}" for key, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    return str(tomlkit.item(value).as_string())
