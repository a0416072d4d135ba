"""From `key=value` overrides to a plain dict. The only importer of Hydra and OmegaConf."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from importlib.resources import files
from os.path import lexists
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from faultdx.components import use_config_dir
from faultdx.errors import UserError, suggest
from faultdx.storage import StrPath

Config = dict[str, Any]

BUILT_IN = Path(str(files("faultdx.conf")))
CHAINS = ("augment", "preprocessing")
"""Groups that take a list of steps."""

# Paths, patterns and URLs never pass through Hydra's grammar, so any character is safe in them.
_TEXT_KEYS = {"output", "data.root", "data.pattern", "pattern", "baseline", "storage"}
# What a model or dataset sets for its own choice in these groups means nothing to another choice.
_SWAPPABLE = ("learner", "solver", "split")
_NAME_KEYS = {"data.classes", "split.train", "split.test", "fold"}  # Where 0.010 is not 0.01.
_ALIASES = {"bearing": "bearing.name"}
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
# Hydra reads 20_0 as 200 and 010 as 8, so those are not among the values that go unquoted.
_PLAIN = re.compile(
    rf"{_QUOTED}|[A-Za-z_][\w.-]*|-?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?|\$\{{[\w.]+\}}",
    re.ASCII,
)


def compose(
    overrides: Iterable[str] = (), name: str = "config", config_dir: StrPath | None = None
) -> Config:
    """The root config `name` with overrides applied. Of two for one key, the later wins.

    Beside the settings it has `choices` (the option taken in each group), `overrides` and
    `config_dir`, which together reproduce it.
    """
    folder = use_config_dir(config_dir)
    given = {key_of(each): each for each in overrides}
    if "window.seconds" in given:
        given.setdefault("window.length", "window.length=null")  # A length would take precedence.
    options = groups(folder)
    for key, override in given.items():
        _check(key, override, options)
    settings = {key: _quoted(each) for key, each in given.items() if key not in _TEXT_KEYS}
    config, choices = _compose(name, settings, folder)

    if swapped := [group for group in _SWAPPABLE if group in given]:
        others = {key: settings[key] for key in settings if key in options and key not in swapped}
        own = _compose(name, others, folder)[1]
        for group in swapped:
            if choices[group] != own.get(group):
                within = {key: settings[key] for key in settings if key.startswith(f"{group}.")}
                config[group] = _compose(f"{group}/{choices[group]}", within, folder)[0][group]
    for group in CHAINS:
        if group in config or group in choices:
            # A model's values for a step that was not chosen leave a stub with no target.
            steps = config.get(group) or {}
            config[group] = {step: spec for step, spec in steps.items() if "_target_" in spec}
            choices[group] = "+".join(config[group]) or choices.get(group) or "none"
    for key in _TEXT_KEYS & set(given):
        if key not in dict(flatten(config)) and not given[key].startswith("+"):
            raise _unknown_key(key, config)
        config = with_values(config, {key: _text(given[key].partition("=")[2])})
    return config | {
        "choices": {group: choices[group] for group in options if choices.get(group)},
        "overrides": list(given.values()),
        "config_dir": str(folder) if folder else None,
    }


def settings_of(config: Config) -> Config:
    """A config without the record of how it was composed."""
    return {key: config[key] for key in config if key not in ("choices", "overrides", "config_dir")}


def groups(config_dir: StrPath | None = None) -> dict[str, list[str]]:
    """Each group's options, built in and the user's."""
    options: dict[str, list[str]] = {}
    for root in [BUILT_IN, *([Path(config_dir)] if config_dir else [])]:
        for path in sorted(root.glob("*/*.yaml")):
            group = path.parent.name
            if root != BUILT_IN and group not in options:
                continue
            if path.stem in options.setdefault(group, []):
                raise UserError(
                    f"{path} has the name of a built-in config, which would hide it. Rename it."
                )
            options[group].append(path.stem)
    return options


def key_of(override: str) -> str:
    key = override.partition("=")[0].lstrip("+~")
    return _ALIASES.get(key, key)


def alternatives(override: str) -> list[str]:
    """`a=1,2` as `a=1` and `a=2`. A comma inside brackets, quotes or a path divides nothing."""
    key, _, value = override.partition("=")
    if key_of(key) in _TEXT_KEYS and (key != "data.root" or lexists(value)):
        return [override]
    values, depth = [""], 0
    for token in re.findall(rf"{_QUOTED}|.", value, re.DOTALL):
        depth += (token in "[{") - (token in "]}")
        if token == "," and depth == 0:
            values.append("")
        else:
            values[-1] += token
    return [f"{key}={each}" for each in values] if len(values) > 1 else [override]


def as_overrides(items: Iterable[StrPath], settings: Mapping[str, Any] | None = None) -> list[str]:
    """Overrides from `key=value` strings, YAML files that list them, and Python values."""
    overrides = []
    for item in items:
        if isinstance(item, str) and is_override(item):
            overrides.append(item)
        else:
            overrides += _saved_overrides(Path(item))
    for key, value in flatten(settings or {}):
        text = str(value) if key in _TEXT_KEYS and value is not None else _written(value)
        overrides.append(f"{key}={text}")
    return overrides


def is_override(text: str) -> bool:
    return bool(re.match(r"~[A-Za-z][\w.]*$|(\+{0,2}|~)[A-Za-z][\w.]*=", text, re.ASCII))


def flatten(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys and their values."""
    for key, value in node.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def with_values(config: Config, values: Mapping[str, Any]) -> Config:
    """A changed copy, far cheaper than composing again. `model.filters.0` is a list's element."""
    changed = deepcopy(config)
    for key, value in values.items():
        *parents, last = key.split(".")
        node: Any = changed
        try:
            for name in parents:
                node = node[int(name) if isinstance(node, list) else name]
            node[int(last) if isinstance(node, list) else last] = value
        except (LookupError, TypeError, ValueError):
            raise _unknown_key(key, config) from None
    return changed


def to_yaml(config: Mapping[str, Any]) -> str:
    return without_passwords(yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True))


def without_passwords(text: str) -> str:
    return re.sub(r"(://[^:/\s]*:)\S+@", r"\1***@", re.sub(r"(password=)[^&\s]+", r"\1***", text))


def _compose(name: str, settings: Mapping[str, str], folder: Path | None) -> tuple[Config, Config]:
    search = [f"hydra.searchpath=[{_quote(f'file://{folder}')}]"] if folder else []
    try:
        with hydra.initialize_config_dir(str(BUILT_IN), version_base="1.3"):
            composed = hydra.compose(name, [*search, *settings.values()], return_hydra_config=True)
        choices = dict(composed.hydra.runtime.choices)
        own = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
        config: Any = OmegaConf.to_container(own, resolve=True, throw_on_missing=True)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        unknown = re.match(r"Could not override '(.+?)'", str(error))
        if unknown and unknown[1] in settings:
            chosen = {key: settings[key] for key in settings if key in groups(folder)}
            chosen.pop(unknown[1], None)
            raise _unknown_key(unknown[1], _compose(name, chosen, folder)[0]) from None
        reason = " ".join(f"{error} {error.__cause__ or ''}".split("See http")[0].split())
        raise UserError(f"The settings can't be read: {without_passwords(reason)}") from None
    return config, choices


def _check(key: str, override: str, options: Mapping[str, Sequence[str]]) -> None:
    value = override.partition("=")[2]
    if key not in _TEXT_KEYS and len(alternatives(override)) > 1:
        raise UserError(
            f"{override} is a grid, which only `faultdx compare` runs. "
            f"For one list, write {key}=[{value}]."
        )
    if key in options and not override.startswith("~"):
        names = re.findall(r"[^][,'\"\s]+", value) if key in CHAINS else [value.strip("'\"")]
        for name in names:
            if name not in options[key] and (key, name) != ("experiment", "null"):
                raise UserError(f"{key}={name} is not an option. {suggest(name, options[key])}")


def _unknown_key(key: str, config: Config) -> UserError:
    keys = [each for each, _ in flatten(settings_of(config)) if not each.endswith("_target_")]
    section = key.rpartition(".")[0]
    near = [each for each in keys if section and each.startswith(f"{section}.")]
    top = dict.fromkeys([*(each.partition(".")[0] for each in keys)])
    same_name = [each for each in keys if each.endswith(f".{key}") and not each.startswith("space")]
    hint = f"Did you mean {same_name[0]}?" if same_name else suggest(key, near or top)
    if key in ("data.root", "data.pattern") and "data" in config:
        hint = "For your own recordings, add data=files."
    return UserError(f"{key} is not a setting here. {hint} --cfg prints them all.")


def _quoted(override: str) -> str:
    """Quote what Hydra would misread or refuse, as the shell has eaten the user's own quotes."""
    key, equals, value = override.partition("=")
    if key in _ALIASES:
        return f"{_ALIASES[key]}={value if value == 'null' else _quote(_text(value) or '')}"
    if re.fullmatch(r"\[.*\]|\{.*\}", value, re.DOTALL):
        atom = rf"{_QUOTED}|[^][{{}},:\s]([^][{{}},:]*[^][{{}},:\s])?"
        return f"{key}={re.sub(atom, lambda found: _atom(key, found[0]), value)}"
    return f"{key}={_atom(key, value)}" if equals else override


def _atom(key: str, text: str) -> str:
    decimal_name = key in _NAME_KEYS and re.fullmatch(r"[\d.]*\.\d*", text)
    return text if _PLAIN.fullmatch(text) and not decimal_name else _quote(text)


def _quote(text: str) -> str:
    literal = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)  # Or it would be an interpolation.
    return QuotedString(literal, Quote.single).with_quotes()


def _text(value: str) -> str | None:
    if value == "null":
        return None
    return value[1:-1] if re.fullmatch(_QUOTED, value) else value


def _written(value: Any) -> str:
    """A Python value as it would be typed."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, str | Path):
        word = re.fullmatch(r"[A-Za-z_][\w.-]*", str(value), re.ASCII)
        return str(value) if word else _quote(str(value))
    if isinstance(value, Iterable):
        return f"[{','.join(map(_written, value))}]"
    return str(value)


def _saved_overrides(path: Path) -> list[str]:
    if path.suffix not in (".yaml", ".yml") or not path.is_file():
        raise UserError(
            f"{path} is neither a key=value setting nor a YAML file such as best.yaml. "
            "To train on your own files, write data=files data.root=FOLDER."
        )
    try:
        saved = map(str, yaml.safe_load(path.read_bytes())["overrides"])
        # Or repeating a run would replace it.
        return [each for each in saved if key_of(each) not in ("output", "overwrite")]
    except (yaml.YAMLError, LookupError, TypeError):
        raise UserError(
            f"{path} has no `overrides:` list. Give a sweep's best.yaml or a run's config.yaml."
        ) from None
