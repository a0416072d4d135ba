"""From `key=value` overrides to a plain dict. The only importer of Hydra and OmegaConf."""

from faultdx.config.composing import BUILT_IN, CHAINS, compose, groups
from faultdx.config.overrides import alternatives, as_if_typed, as_overrides, is_override, key_of
from faultdx.config.values import (
    Config,
    flatten,
    settings_of,
    to_yaml,
    with_values,
    without_passwords,
)

__all__ = [
    "BUILT_IN",
    "CHAINS",
    "Config",
    "alternatives",
    "as_if_typed",
    "as_overrides",
    "compose",
    "flatten",
    "groups",
    "is_override",
    "key_of",
    "settings_of",
    "to_yaml",
    "with_values",
    "without_passwords",
]
