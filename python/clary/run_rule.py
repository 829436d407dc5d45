"""Usage: python -m clary.run_rule SOURCE_FILE CLASS_NAME TRIAL_FOLDER PARAMETERS_JSON [OTHER_TRIAL_FOLDER...]

Runs a rule that was written for smdebug until the trial ends. Exits with 0 if it found no issue, 10 if it
fired, 11 if it had nothing to judge, and 1 on an error.
"""

from __future__ import annotations

import inspect
import json
import logging
import os
import runpy
import sys
from types import ModuleType

from . import exceptions, modes, rules, trials

FIRED = 10
NOTHING_TO_JUDGE = 11


def stand_in_for_smdebug() -> None:
    contents: dict[str, dict[str, object]] = {
        "smdebug": {"modes": modes.ModeKeys},
        "smdebug.analysis": {},
        "smdebug.analysis.utils": {"no_refresh": trials.no_refresh, "refresh": trials.refresh},
        "smdebug.core": {},
        "smdebug.core.logger": {"get_logger": lambda name="clary": logging.getLogger(name)},
        "smdebug.core.modes": vars(modes),
        "smdebug.core.tensor": {"StepState": modes.StepState, "Tensor": trials.Tensor},
        "smdebug.exceptions": vars(exceptions),
        "smdebug.rules": vars(rules),
        "smdebug.rules.rule": vars(rules),
        "smdebug.rules.rule_invoker": vars(rules),
        "smdebug.trials": vars(trials),
    }
    for name, members in contents.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module).update({key: value for key, value in members.items() if not key.startswith("_")})
        vars(module)["__path__"] = []
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, module)


def run(source: str, class_name: str, folder: str, parameters_json: str, *other_folders: str) -> int:
    stand_in_for_smdebug()
    sys.path.insert(0, os.path.dirname(os.path.abspath(source)))
    rule_class = runpy.run_path(source, run_name="custom_rule").get(class_name)
    if not (inspect.isclass(rule_class) and issubclass(rule_class, rules.Rule)):
        raise ValueError(f"{os.path.basename(source)} has no subclass of Rule named {class_name}")
    parameters = json.loads(parameters_json)
    if other_folders:
        parameters["other_trials"] = [trials.create_trial(other) for other in other_folders]
    if "action_str" in inspect.signature(rule_class).parameters:
        parameters.setdefault("action_str", "")
    try:
        trial = trials.create_trial(folder)
    except exceptions.MissingCollectionFiles:
        print("No step was saved.")
        return NOTHING_TO_JUDGE
    try:
        if rules.invoke_rule(rule_class(trial, **parameters), raise_eval_cond=True):
            return 0
    except exceptions.RuleEvaluationConditionMet as met:
        print(f"RuleEvaluationConditionMet: {met}")
        return FIRED
    print("No saved step had the tensors that the rule reads." if trial.steps() else "No step was saved.")
    return NOTHING_TO_JUDGE


if __name__ == "__main__":
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    # Line by line, so that the log is live and a traceback comes after what the rule printed.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(message)s")
    sys.exit(run(*sys.argv[1:]))
