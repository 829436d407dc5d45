"""TabBERT's forward pass and ten training steps, beside a PyTorch model and preprocessing of their own."""

import bisect
import itertools
import math
import re

import numpy as np
import pytest
from harness import instruction_sets, json_lines
from visits import NAMING, train_table, visits, write_csv

pytestmark = pytest.mark.full

ROWS = visits(40)
WINDOW = 4
TASKS = {
    "table-classification": ["--label-column", "bought", "--ignore-columns", "spent,stayed"],
    "table-regression": ["--label-column", "spent,stayed", "--ignore-columns", "bought"],
    "table-pretraining": ["--ignore-columns", "bought,spent"],
}


def cell(field, row, before):
    """Its class and its value."""
    raw = row[field["column"]]
    if field["kind"] == "category":
        return 2 + field["words"].index(raw), 0
    if field["kind"] == "gap":
        raw = before and math.log1p((raw - before["at"]).total_seconds())
    elif field["kind"] != "number":
        raw = {"hour": raw.hour, "weekday": raw.isoweekday(), "month": raw.month}[field["kind"]]
    if raw is None:
        return 0, 0
    standard = (raw - field["scale"]["centre"]) / field["scale"]["spread"]
    return 2 + bisect.bisect(np.float32(field["edges"]), np.float32(raw)), math.asinh(standard)


def windows(model):
    """For each row: classes and values as [rows, fields], the latest row first, and which rows there are."""
    import torch

    cells, present = torch.zeros(len(ROWS), WINDOW, len(model.fields), 2), torch.zeros(len(ROWS), WINDOW)
    for index, last in enumerate(ROWS):
        rows = [row for row in ROWS[: index + 1][::-1][:WINDOW] if row["visitor"] == last["visitor"]]
        for age, (row, before) in enumerate(itertools.zip_longest(rows, rows[1:])):
            cells[index, age] = torch.tensor([cell(field, row, before) for field in model.fields])
            present[index, age] = 1
    return cells[..., 0].long(), cells[..., 1], present.bool()


class SplitMix:
    """The engine's generator, to mask the cells that it masks."""

    def __init__(self, seed, stream):
        self.state = seed
        self.state = self.next() + stream

    def next(self):
        mixed = self.state = (self.state + 0x9E3779B97F4A7C15) % 2**64
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB % 2**64
        return mixed ^ mixed >> 31

    def happens(self, chance):
        return (self.next() >> 40) / 2**24 < chance


def masked(model, classes, values, present, step):
    from pytorch_tabbert import classes_of

    random = SplitMix(42, (3 << 40) + step)
    labels = classes * 0 - 1
    for window in range(len(classes)):
        cells = list(itertools.product(range(present[window].sum()), range(len(model.fields))))
        chosen = [place for place in cells if random.happens(0.15)] or [cells[random.next() % len(cells)]]
        for age, field in chosen:
            place = window, age, field
            labels[place] = classes[place]
            if random.happens(0.8):
                classes[place], values[place] = classes_of(model.fields[field]), 0
            elif random.happens(0.5):
                other = random.next() % len(ROWS)
                before = ROWS[other - 1] if ROWS[other - 1]["visitor"] == ROWS[other]["visitor"] else None
                classes[place], values[place] = cell(model.fields[field], ROWS[other], before)
    return labels


def labels_of(model, task):
    import torch

    if task == "table-classification":
        return torch.tensor([int(row["bought"]) for row in ROWS])
    scales = model.config["schema"]["label_scales"]
    raw = torch.tensor([[row["spent"], row["stayed"] or math.nan] for row in ROWS])
    return (raw - torch.tensor([s["centre"] for s in scales])) / torch.tensor([s["spread"] for s in scales])


@pytest.mark.parametrize("task", TASKS)
def test_outputs_losses_gradients_and_weights(task, tmp_path):
    import torch
    from pytorch_recipe import Recipe
    from pytorch_tabbert import TabBert, classes_of

    file = write_csv(tmp_path / "rows.csv", ROWS)
    common = ["--task", task, "--validation-fraction", 0, "--stride", 1, "--precision", "fp32"]
    sizes = ["--hidden-size", 24, "--heads", 2, "--field-size", 12, "--field-heads", 3, "--window", WINDOW]
    train_table(file, tmp_path / "start", *NAMING, *TASKS[task], *sizes, *common, "--max-steps", 20)
    model = TabBert(tmp_path / "start")
    classes, values, present = windows(model)
    first_tokens = torch.tensor([0, *itertools.accumulate(classes_of(field) + 1 for field in model.fields)])[
        :-1
    ]

    if task == "table-pretraining":
        rows = model.encode(classes + first_tokens, values, present)
        expected = (rows * present[..., None]).sum(1) / present.sum(1, keepdim=True)
    else:
        expected = model(classes + first_tokens, values, labels_of(model, task), present).logits
    for isa in instruction_sets():
        options = ["--input", file, "--logits", "--precision", "fp32"]
        actual = json_lines("predict", tmp_path / "start", *options, env={"CLARY_ISA": isa})
        np.testing.assert_allclose(actual, expected.detach(), atol=1e-5)

    options = ["--max-steps", 10, "--batch-size", 16, "--learning-rate", 1e-3, "--dropout", 0, "--no-shuffle"]
    log = train_table(
        file, tmp_path / "end", "--model", tmp_path / "start", *common, *options, "--log-steps", 1
    )
    recipe = Recipe(model, 10, 1e-3)
    steps = []
    for step in range(10):
        part = slice(16 * step, 16 * step + 16)
        ids, numbers = classes[part].clone(), values[part].clone()
        masks = task == "table-pretraining"
        labels = masked(model, ids, numbers, present[part], step) if masks else labels_of(model, task)[part]
        steps.append(
            recipe.step(
                {"ids": ids + first_tokens, "values": numbers, "labels": labels, "present": present[part]}
            )
        )
    logged = np.array(re.findall(r"step: \d+ loss: (\S+) grad_norm: (\S+)", log), float)
    np.testing.assert_allclose(logged, steps, rtol=1e-4)
    for name, weight in TabBert(tmp_path / "end").weights.items():
        # A key's bias has no gradient, so Adam moves it by rounding errors alone.
        if not name.endswith("key.bias"):
            np.testing.assert_allclose(weight.detach(), model.weights[name].detach(), atol=2e-5, err_msg=name)
