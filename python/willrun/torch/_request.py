"""What torch.compile was given for the `willrun` backend."""

from __future__ import annotations

import functools
import os
import warnings
from dataclasses import dataclass, field
from typing import Any

from willrun import _core
from willrun.torch import _private
from willrun.torch._facts import known_names
from willrun.torch._report import RuleWarning
from willrun.torch._static.backend import wants_exact

_OWN_OPTIONS = (*_core.rule_options, "exact")


@dataclass(frozen=True)
class Request:
    mode: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    name: str | None = None
    dynamic: bool | None = None
    dynamo: dict[str, Any] = field(default_factory=dict)  # under which the frame was traced
    patches: dict[str, Any] = field(default_factory=dict)  # from PyTorch's Inductor variable
    owner: str | None = None  # the class of the module that the frame runs

    def rules(self) -> _core.Rules:
        texts = []
        for name in _core.rule_options:
            text = self.options.get(name)
            if text is not None and not isinstance(text, str):
                raise _core.Error(f'options["{name}"] must be text, not {type(text).__name__}')
            texts.append(None if text is None else os.fsencode(text))
        rules = read_rules(tuple(texts), tuple(map(os.environ.get, _core.rule_variables)))
        rules.refuse_unknown(known_names)
        return rules

    def inductor(self) -> Any:
        """PyTorch's own wrapper, which expands the mode and checks the options."""
        options = self.inductor_options()
        return _private.InductorWrapper(self.mode, options, self.dynamic, self.name)

    def inductor_options(self) -> dict[str, Any]:
        return {key: value for key, value in self.options.items() if key not in _OWN_OPTIONS}

    def check(self) -> None:
        """So that a mistake is an error, and not a reason to fall back."""
        wants_exact(self.options)
        if others := [key.replace("-", "_") for key in self.inductor_options()]:
            known = [*_OWN_OPTIONS, *known_names("inductor")]
            for key in others:
                if key not in known:
                    raise _core.Error(f'there is no option "{key}"{_core.did_you_mean(key, known)}')
        if others or self.mode:
            self.inductor()


@functools.lru_cache(maxsize=64)
def read_rules(options: tuple[bytes | None, ...], _variables: object) -> _core.Rules:
    rules = _core.Rules(options)
    for warning in rules.warnings():
        warnings.warn(f"willrun: {warning}", RuleWarning, stacklevel=1)
    return rules
