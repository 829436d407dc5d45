"""What reading a trial and running a rule raise, under the names that smdebug's users catch."""

from .modes import ModeKeys


class SMDebugError(Exception):
    pass


class MissingCollectionFiles(SMDebugError):
    def __init__(self, path: str) -> None:
        super().__init__(f"The job has ended and saved nothing in {path}")


class StepUnavailable(SMDebugError):
    def __init__(self, step: int, mode: ModeKeys) -> None:
        super().__init__(f"{mode.name} step {step} was not saved")
        self.step, self.mode = step, mode


class StepNotYetAvailable(SMDebugError):
    def __init__(self, step: int, mode: ModeKeys) -> None:
        super().__init__(f"The job has not reached {mode.name} step {step}")
        self.step, self.mode = step, mode


class NoMoreData(SMDebugError):
    def __init__(self, step: int, mode: ModeKeys, last_step: int) -> None:
        super().__init__(f"The job ended before {mode.name} step {step}; the last one saved is {last_step}")
        self.step, self.mode, self.last_step = step, mode, last_step


class TensorUnavailable(SMDebugError):
    def __init__(self, tname: str) -> None:
        super().__init__(f"No tensor named {tname} was saved")
        self.tname = tname


class TensorUnavailableForStep(SMDebugError):
    def __init__(
        self, tname: str, step: int, mode: ModeKeys = ModeKeys.GLOBAL, has_reductions: bool = False
    ) -> None:
        hint = "; reduction_values() gives what was" if has_reductions else ""
        super().__init__(f"{tname} was not saved at {mode.name} step {step}{hint}")
        self.tname, self.step, self.mode, self.has_reductions = tname, step, mode, has_reductions


class ShapeUnavailableForStep(SMDebugError):
    def __init__(self, tname: str, step: int, mode: ModeKeys = ModeKeys.GLOBAL) -> None:
        super().__init__(f"The shape of {tname} was not saved at {mode.name} step {step}")
        self.tname, self.step, self.mode = tname, step, mode


class RuleEvaluationConditionMet(SMDebugError):
    def __init__(self, rule_name: str, step: int, end_of_rule: bool = False) -> None:
        # AWS's words, which users' code looks for.
        super().__init__(
            f"Evaluation of the rule {rule_name} at step {step} resulted in the condition being met"
        )
        self.rule_name, self.step, self.end_of_rule = rule_name, step, end_of_rule
