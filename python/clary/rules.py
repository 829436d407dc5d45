"""The base class of custom rules, and the loop that shows a rule each saved step."""

from __future__ import annotations

import logging
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

from . import exceptions
from .trials import POLL_SECONDS, Tensor, Trial, no_refresh


class RequiredTensors:
    """What a rule has said that it needs at this step."""

    def __init__(self, base_trial: Trial) -> None:
        self.base_trial = base_trial
        self._steps: dict[Trial, dict[str, list[int]]] = {}

    def _of(self, trial: Trial | None) -> dict[str, list[int]]:
        return self._steps.setdefault(trial or self.base_trial, {})

    def add(
        self, name: str, steps: list[int], trial: Trial | None = None, should_match_regex: bool = False
    ) -> None:
        trial = trial or self.base_trial
        for found in trial.tensor_names(regex=name) if should_match_regex else [trial.tensor(name).name]:
            self._of(trial).setdefault(found, []).extend(steps)

    def get_tensor_steps(self, name: str, trial: Trial | None = None) -> list[int]:
        return self._of(trial)[name]

    def get_names(self, trial: Trial | None = None) -> list[str]:
        return list(self._of(trial))

    def get(self, trial: Trial | None = None) -> list[Tensor]:
        return [(trial or self.base_trial).tensor(name) for name in self._of(trial)]

    def clear(self) -> None:
        self._steps.clear()

    def fetch(self) -> None:
        for trial, tensors in self._steps.items():
            trial.wait_for_steps(sorted({step for steps in tensors.values() for step in steps}))


class Rule(ABC):
    def __init__(
        self, base_trial: Trial, action_str: Any = "", other_trials: list[Trial] | None = None
    ) -> None:
        # Before smdebug had actions, the other trials came second.
        if isinstance(action_str, list):
            other_trials = action_str
        self.base_trial = base_trial
        self.other_trials = other_trials
        self.trials = [base_trial, *(other_trials or [])]
        self.req_tensors = RequiredTensors(base_trial)
        self.rule_name = type(self).__name__
        self.logger = logging.getLogger("clary")
        self.report = {
            "RuleTriggered": 0,
            "Violations": 0,
            "Details": {},
            "Datapoints": 0,
            "RuleParameters": "",
        }

    def set_required_tensors(self, step: int) -> None:  # noqa: B027
        """May name, through `req_tensors.add`, the steps that must be there before `invoke_at_step`."""

    @abstractmethod
    def invoke_at_step(self, step: int) -> Any:
        """True if the rule fires at this global step."""

    def invoke(self, step: int) -> None:
        self.base_trial.wait_for_steps([step])
        with no_refresh(self.trials):
            self.req_tensors.clear()
            self.set_required_tensors(step)
            self.req_tensors.fetch()
            if self.invoke_at_step(step):
                raise exceptions.RuleEvaluationConditionMet(self.rule_name, step)


def invoke_rule(
    rule: Rule, start_step: int = 0, end_step: int | None = None, raise_eval_cond: bool = False
) -> int:
    """Follows the trial to its end or to `end_step`. Returns how many steps had what the rule read."""
    seen = judged = 0
    while True:
        ended = rule.base_trial.loaded_all_steps
        steps = rule.base_trial.steps()[seen:]
        seen += len(steps)
        for step in steps:
            if end_step is not None and step >= end_step:
                return judged
            if step < start_step:
                continue
            try:
                with suppress(
                    exceptions.StepUnavailable,
                    exceptions.TensorUnavailable,
                    exceptions.TensorUnavailableForStep,
                    exceptions.NoMoreData,
                ):
                    rule.invoke(step)
                    judged += 1
            except exceptions.RuleEvaluationConditionMet as met:
                judged += 1
                if raise_eval_cond:
                    raise
                rule.logger.warning("%s", met)
                if met.end_of_rule:
                    return judged
        if ended:
            return judged
        if not steps:
            time.sleep(POLL_SECONDS)
