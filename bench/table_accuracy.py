"""TabBERT, with its defaults, beside scikit-learn's gradient boosting on the same splits."""

import csv
import gzip
import json
import math
import random
import sys
from collections.abc import Iterable
from datetime import datetime
from itertools import compress, groupby
from pathlib import Path
from typing import Any

import common
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OrdinalEncoder

Row = dict[str, Any]
WORK = common.WORK / "tables"
WINDOW = 10
FOLDS = 5
AIR_INPUTS = ["SO2", "NO2", "CO", "O3", "TEMP", "PRES", "DEWP", "RAIN", "WSPM"]
AIR_TARGETS = ["PM2.5", "PM10"]
WINDS = ["N", "NNE", "NE", "ENE", "E", "ESE", "SE", "SSE", "S", "SSW", "SW", "WSW", "W", "WNW", "NW", "NNW"]
INCIDENT_INPUTS = ["incident_state", "reassignment_count", "contact_type", "location", "category"]
INCIDENT_INPUTS += ["subcategory", "u_symptom", "impact", "urgency", "priority", "assignment_group"]
INCIDENT_INPUTS += ["assigned_to", "knowledge", "u_priority_confirmation", "opened_by"]


def read(path: Path) -> list[Row]:
    with gzip.open(path, "rt", newline="") as file:
        return list(csv.DictReader(file))


def write(name: str, groups: Iterable[list[Row]]) -> Path:
    rows = [row for group in groups for row in group]
    with open(WORK / f"{name}.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return WORK / f"{name}.csv"


def number(text: str) -> float:
    return math.nan if text == "NA" else float(text)


def tabbert(name: str, files: list[Path], naming: str, labelling: str, key: str) -> list[float]:
    """From scratch and pre-trained. The files are for pre-training, training and scoring."""

    def train(output: str, file: Path, options: str) -> Path:
        common.clary("train", "--train", file, "--output", WORK / output, "--overwrite", *options.split())
        return WORK / output

    def score(start: str, kind: str) -> float:
        model = train(f"{name}-{kind}", files[1], f"{start} {labelling}")
        return float(json.loads(common.clary("evaluate", model, files[2], "--json"))[key])

    pretrained = train(f"{name}-pre", files[0], f"{naming} --task table-pretraining")
    return [score(naming, "scratch"), score(f"--model {pretrained}", "tuned")]


def air_trees(training: list[list[Row]], scoring: list[list[Row]]) -> float:
    def arrays(histories: list[list[Row]]) -> tuple[Any, Any]:
        inputs, targets = [], []
        for rows in histories:
            cells = [
                [
                    *(number(row[name]) for name in AIR_INPUTS),
                    math.nan if row["wd"] == "NA" else WINDS.index(row["wd"]),
                ]
                for row in rows
            ]
            padded = np.vstack([np.full((WINDOW - 1, len(cells[0])), np.nan), cells])
            windows = np.hstack([padded[age : age + len(rows)] for age in range(WINDOW)])
            inputs.append(np.hstack([windows, [[int(row["month"]), int(row["hour"])] for row in rows]]))
            targets += [[number(row[name]) for name in AIR_TARGETS] for row in rows]
        return np.vstack(inputs), np.array(targets)

    (inputs, targets), (unseen, expected) = arrays(training), arrays(scoring)
    errors = []
    for column in range(len(AIR_TARGETS)):
        known = ~np.isnan(targets[:, column])
        trees = HistGradientBoostingRegressor(max_iter=400, random_state=0).fit(
            inputs[known], targets[known, column]
        )
        errors.append(trees.predict(unseen) - expected[:, column])
    return float(np.sqrt(np.nanmean(np.square(errors))))


def compare_on_air(title: str, name: str, training: list[list[Row]], scoring: list[list[Row]]) -> None:
    file = write(f"{name}-train", training)
    naming = "--entity-column station --time-column year,month,day,hour --label-column PM2.5,PM10"
    naming += " --ignore-columns No"
    figures = tabbert(name, [file, file, write(f"{name}-test", scoring)], naming, "", "rmse")
    common.print_row(title, *(f"{rmse:.1f}" for rmse in [air_trees(training, scoring), *figures]))


def stations() -> list[list[Row]]:
    return [read(path) for path in sorted((common.DATA / "prsa").glob("*.csv.gz"))]


def air() -> None:
    def is_early(row: Row) -> bool:
        return (int(row["year"]), int(row["month"])) < (2016, 3)

    histories = stations()
    early = [[row for row in rows if is_early(row)] for rows in histories]
    compare_on_air(
        "PRSA by time, RMSE", "air", early, [[row for row in rows if not is_early(row)] for rows in histories]
    )


def leaky_air() -> None:
    """The paper's split: overlapping windows of complete rows, 60% to train and 20% to score, at random."""
    windows: list[list[Row]] = []
    for rows in stations():
        whole = [row for row in rows if "NA" not in row.values()]
        for first in range(0, len(whole) - WINDOW, 5):
            windows.append([row | {"station": len(windows)} for row in whole[first : first + WINDOW]])
    random.Random(0).shuffle(windows)
    fifth = len(windows) // 5
    compare_on_air("PRSA at random (leaky), RMSE", "leaky", windows[: 3 * fifth], windows[-fifth:])


def incidents() -> None:
    def time_of(row: Row) -> datetime:
        return datetime.strptime(row["sys_updated_at"], "%d/%m/%Y %H:%M")

    events = sorted(
        read(common.DATA / "events/incident_event_log.csv.gz"), key=lambda row: (row["number"], time_of(row))
    )
    histories = []
    for _, group in groupby(events, lambda row: row["number"]):
        rows = list(group)
        kept = [
            {name: row[name] for name in ["number", "sys_updated_at", *INCIDENT_INPUTS]}
            | {"made_sla": rows[-1]["made_sla"]}
            for row in rows
            if row["incident_state"] != "Closed"
        ]
        histories += [kept] if kept else []
    random.Random(0).shuffle(histories)
    codes = {
        name: {value: code for code, value in enumerate(sorted({row[name] for row in events}))}
        for name in INCIDENT_INPUTS
    }

    def features(rows: list[Row]) -> list[float]:
        later = time_of(last := rows[:2][-1])
        gap = (later - time_of(rows[0])).total_seconds()
        return [*(codes[name][last[name]] for name in INCIDENT_INPUTS), later.hour, later.weekday(), gap]

    inputs, missed = (
        np.array(list(map(features, histories))),
        np.array([rows[0]["made_sla"] == "false" for rows in histories]),
    )
    coded = [index for index, name in enumerate(INCIDENT_INPUTS) if name != "reassignment_count"]
    results = []
    for fold in range(FOLDS):
        scored = np.arange(len(histories)) // (len(histories) // 10) == fold
        encoder = OrdinalEncoder(max_categories=250, handle_unknown="use_encoded_value", unknown_value=-1)
        as_categories = inputs.copy()
        as_categories[:, coded] = encoder.fit(inputs[~scored][:, coded]).transform(inputs[:, coded])
        # The trees get the better of two codings.
        auc = 0.0
        for table, categorical in [(inputs, None), (as_categories, coded)]:
            trees = HistGradientBoostingClassifier(categorical_features=categorical, random_state=0)
            trees.fit(table[~scored], missed[~scored])
            auc = max(auc, roc_auc_score(missed[scored], trees.predict_proba(table[scored])[:, 1]))
        file = write("incidents-train", compress(histories, ~scored))
        files = [file, file, write("incidents-test", compress(histories, scored))]
        naming = "--entity-column number --time-column sys_updated_at --label-column made_sla"
        results.append(
            [auc, *tabbert("incidents", files, naming, "--label-from final --first-rows 2", "auc")]
        )
    figures = (
        f"{np.mean(aucs):.3f} ({min(aucs):.3f} to {max(aucs):.3f})" for aucs in zip(*results, strict=True)
    )
    common.print_row("Incidents, AUC", *figures)


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    common.print_header("Task", "Trees", "From scratch", "Pre-trained")
    for comparison in [incidents, air, leaky_air]:
        if comparison.__name__ in sys.argv or len(sys.argv) == 1:
            comparison()
