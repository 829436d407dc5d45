from typing import Any

from smdebug.rules.rule import Rule


class LargeGradient(Rule):
    def __init__(self, base_trial: Any, threshold: str = "10") -> None:
        super().__init__(base_trial)
        self.threshold = float(threshold)

    def invoke_at_step(self, step: int) -> bool:
        tensors = map(self.base_trial.tensor, self.base_trial.tensor_names(collection="gradients"))
        return any(tensor.reduction_value(step, "mean", abs=True) > self.threshold for tensor in tensors)
