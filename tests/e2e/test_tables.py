"""Table models through the commands and `clary serve`."""

import json
import random
import re
import shutil
from datetime import date, datetime, timedelta

import pytest
from harness import CLARY, clary, evaluate, json_lines, refusal, write_json_lines
from serving import Server
from visits import INPUTS, NAMING, SMALL, records, train_table, visits, write_csv

CLASSES = [*NAMING, "--label-column", "bought", "--ignore-columns", "spent,stayed"]
ROWS = visits(600)
UNSEEN = visits(80, seed=1)
HISTORY = next(rows for i in range(80) if len(rows := [r for r in UNSEEN if r["visitor"] == f"v{i:05}"]) > 4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    write_csv(folder / "train.csv", ROWS)
    write_csv(folder / "unseen.csv", UNSEEN)
    return folder


@pytest.fixture(scope="module")
def pretrained(folder):
    options = ["--task", "table-pretraining", "--max-steps", 150]
    log = train_table(folder / "train.csv", folder / "pretrained", *CLASSES, *SMALL, *options)
    assert re.search(r"numeric +amount: 32 bins", log) and re.search(r"categorical +page: 3 values", log)
    assert "bought" not in log
    return folder / "pretrained"


@pytest.fixture(scope="module")
def model(folder, pretrained):
    log = train_table(folder / "train.csv", folder / "model", "--model", pretrained, "--max-steps", 300)
    assert "table-classification with 2 labels" in log and "give the label away" not in log
    return folder / "model"


def test_a_fine_tuned_model_reads_the_row_before(model, folder):
    figures = evaluate(model, folder / "unseen.csv")
    assert figures["examples"] == len(UNSEEN) and figures["accuracy"] > 0.98 and figures["auc"] > 0.99


def test_the_defaults_learn_from_scratch_which_row_is_which(folder, tmp_path):
    train_table(folder / "train.csv", tmp_path, *CLASSES, "--epochs", 2)
    assert evaluate(tmp_path, folder / "unseen.csv")["accuracy"] > 0.98


def test_regression_with_two_targets_one_of_them_often_missing(folder, tmp_path):
    options = ["--label-column", "spent,stayed", "--ignore-columns", "bought", "--max-steps", 500]
    train_table(folder / "train.csv", tmp_path, "--model", "tabbert", *NAMING, *SMALL, *options)
    answers = json_lines("predict", tmp_path, "--input", folder / "unseen.csv")
    errors = [
        answer["prediction"]["spent"] - row["spent"] for answer, row in zip(answers, UNSEEN, strict=True)
    ]
    rmse = (sum(error**2 for error in errors) / len(errors)) ** 0.5
    assert rmse < 250
    assert evaluate(tmp_path, folder / "unseen.csv")["rmse:spent"] == pytest.approx(rmse, rel=1e-4)


def saved_in_germany(path, rows):
    def spelled(row):
        amount = f"{row['amount']:,.2f} €".translate(str.maketrans(",.", ".,"))
        return row | {"at": f"{row['at']:%d.%m.%Y %H:%M}", "amount": amount, "page": row["page"].upper()}

    return write_csv(path, list(map(spelled, rows)), "Export\n\n", "utf-16", delimiter=";")


def saved_in_america(path, rows):
    shuffled = random.Random(0).sample(rows, len(rows))
    return write_csv(path, [row | {"at": f"{row['at']:%m/%d/%y %I:%M %p}"} for row in shuffled])


def saved_as_json(path, rows):
    return write_json_lines(path, [row | {"at": f"{row['at']:%Y-%m-%dT%H:%M:%S.000Z}"} for row in rows])


def saved_with_a_total(path, rows):
    return write_csv(path, [*rows, {"visitor": "Grand Total", "amount": 1e6, "spent": 2e6}])


@pytest.mark.parametrize("save", [saved_in_germany, saved_in_america, saved_as_json, saved_with_a_total])
def test_a_file_as_people_save_it_trains_the_same_weights(save, folder, tmp_path):
    for name, file in [("clean", folder / "train.csv"), ("saved", save(tmp_path / "rows", ROWS))]:
        train_table(file, tmp_path / name, *CLASSES, *SMALL, "--max-steps", 3)
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ["clean", "saved"]}) == 1


def test_an_ambiguous_date_names_the_option(tmp_path):
    rows = [row | {"at": f"{row['at']:%d/%m/%Y}"} for row in ROWS if row["at"].day <= 12]
    command = [
        "train",
        "--train",
        write_csv(tmp_path / "rows.csv", rows),
        "--output",
        tmp_path / "m",
        *CLASSES,
    ]
    assert re.search(r"line \d+\) can be read in two ways.*--date-order", refusal(*command))
    assert "at (month): 5 bins" in clary(*command, "--date-order", "dmy", "--max-steps", 1).stderr


@pytest.mark.parametrize("days", [3, 31])
@pytest.mark.parametrize(("form", "cause"), [("%Y%m%d%H", "ten digits"), ("%y-%m-%d %H:%M", "year of two")])
def test_a_time_that_would_be_misread_is_refused(form, cause, days, tmp_path):
    rows = [row | {"at": row["at"].strftime(form)} for row in ROWS if row["at"].day <= days]
    file = write_csv(tmp_path / "rows.csv", rows)
    assert cause in refusal("train", "--train", file, "--output", tmp_path / "m", *CLASSES)


def train_briefly(folder, rows, *options):
    rows = [{"x": index % 7, "y": "ab"[index % 3 > 0]} | row for index, row in enumerate(rows)]
    options = ["--time-column", "at", "--label-column", "y", "--max-steps", 1, *options]
    return train_table(write_csv(folder / "rows.csv", rows), folder / "m", *SMALL, *options)


@pytest.mark.parametrize(("years", "day"), [(range(2005, 2024), 0), (range(1990, 2024), 15)])
def test_monthly_dates_that_end_in_a_short_year_are_read(years, day, tmp_path):
    days = [date(year, month, 1) + timedelta(day - 1) for year in years for month in range(1, 13)]
    weights = set()
    for form in ["%d/%m/%y", "%Y-%m-%d"]:
        train_briefly(tmp_path, [{"at": day.strftime(form)} for day in days], "--overwrite")
        weights.add((tmp_path / "m/model.safetensors").read_bytes())
    assert len(weights) == 1


def test_a_time_of_day_is_not_taken_for_a_date_with_a_short_year(tmp_path):
    file = write_csv(tmp_path / "rows.csv", [row | {"at": f"14:00:{row['at']:%M}"} for row in ROWS])
    assert "is not a time such as" in refusal("train", "--train", file, "--output", tmp_path / "m", *CLASSES)


def test_an_entity_named_total_keeps_its_last_row(model, tmp_path):
    rows = [{"visitor": "Total", "at": 1704100000 + 60 * i, "page": "", "amount": i} for i in range(3)]
    for count in [1, 3]:
        file = write_csv(tmp_path / "rows.csv", rows[:count])
        assert len(json_lines("predict", model, "--input", file)) == count


def hour(index):
    return datetime(2024, 1, 1) + timedelta(hours=index)


@pytest.mark.parametrize(
    ("rows", "options", "held_out"),
    [
        ([{"at": hour(i)} for i in range(2000)], [], "periods"),
        ([{"at": hour(i)} | ({"y": ""} if i % 50 else {}) for i in range(2000)], [], "from its end"),
        ([{"at": hour(i // 300)} for i in range(2100)], [], "from its end"),
        (
            [{"at": i // 20, "unit": i % 20} for i in range(400)],
            ["--entity-column", "unit", "--label-from", "final"],
            "entities",
        ),
    ],
    ids=["long", "few labels", "tied times", "entities that start together"],
)
def test_the_default_split_finds_rows_to_validate_on(rows, options, held_out, tmp_path):
    log = train_briefly(tmp_path, rows, *options)
    assert re.search(f"holding out 10% .*{held_out}", log) and "val_loss" in log


@pytest.mark.parametrize("weekends_matter", [True, False])
def test_the_weekday_stays_only_if_it_helps(weekends_matter, tmp_path):
    def labelled(rows, busy_days):
        return [row | {"bought": row["at"].weekday() in busy_days} for row in rows]

    file = write_csv(tmp_path / "train.csv", labelled(ROWS, {5, 6}))
    later = write_csv(tmp_path / "later.csv", labelled(UNSEEN, {5, 6} if weekends_matter else {1, 2}))
    log = train_table(file, tmp_path / "m", *CLASSES, *SMALL, "--validation", later, "--max-steps", 300)
    assert ('left out "at (weekday)"' not in log) == weekends_matter
    figures = evaluate(tmp_path / "m", later)
    assert figures["loss"] == pytest.approx(min(map(float, re.findall(r"val_loss: (\S+)", log))), abs=1e-3)
    assert (figures["accuracy"] == 1) == weekends_matter


def test_a_column_that_gives_the_label_away(tmp_path):
    rows = [row | {"receipt": "sent" if row["bought"] else ""} for row in ROWS]
    log = train_table(write_csv(tmp_path / "rows.csv", rows), tmp_path / "m", *CLASSES, "--max-steps", 1)
    assert re.findall(r'"(\w+)" alone explains', log) == ["receipt"]


def test_a_label_that_was_an_input_in_pretraining_is_withheld(folder, pretrained, tmp_path):
    options = ["--label-column", "page", "--freeze-encoder", "--max-steps", 100]
    assert "page: withheld" in train_table(folder / "train.csv", tmp_path, "--model", pretrained, *options)
    assert evaluate(tmp_path, folder / "unseen.csv")["accuracy"] < 0.45


def test_the_final_label_from_the_first_rows(folder, tmp_path):
    options = ["--label-from", "final", "--first-rows", 2, "--class-weights", "balanced", "--max-steps", 5]
    train_table(folder / "train.csv", tmp_path, *CLASSES, *options)
    assert evaluate(tmp_path, folder / "unseen.csv")["examples"] == 80
    requests = [json.dumps({"records": records(HISTORY[:rows])}) for rows in [1, 2, 5]]
    one, two, five = json_lines("predict", tmp_path, *requests)
    assert one != two == five


def test_first_rows_that_teach_nothing_are_refused(tmp_path):
    command = ["train", "--output", tmp_path / "m", *CLASSES, "--first-rows", 1, "--train"]
    said = refusal(*command, write_csv(tmp_path / "rows.csv", ROWS))
    assert re.search(r'(?i)every training window has the label "false".*--label-from final', said)
    rows = [row | {"bought": row["page"] if row["bought"] else None} for row in ROWS]
    said = refusal(*command, write_csv(tmp_path / "rows.csv", rows))
    assert re.search(r"no training window has a label.*--label-from final", said)


def test_a_split_by_time_passes_over_rows_with_no_label_yet(tmp_path):
    rows = [row if row["at"].month < 4 else row | {"bought": None} for row in ROWS]
    options = [*CLASSES, *SMALL, "--split-by", "time", "--max-steps", 1]
    log = train_table(write_csv(tmp_path / "rows.csv", rows), tmp_path / "m", *options)
    assert f" {sum(row['bought'] is not None for row in rows) // 10} to validate on" in log


def test_more_pretraining_on_a_file_without_the_label(pretrained, folder, tmp_path):
    options = ["--task", "table-pretraining", "--class-weights", "none", "--max-steps", 1]
    file = write_csv(tmp_path / "rows.csv", records(UNSEEN))
    train_table(file, tmp_path / "more", "--model", pretrained, *options)
    log = train_table(folder / "unseen.csv", tmp_path / "m", "--model", tmp_path / "more", "--max-steps", 1)
    assert "table-classification with 2 labels" in log


def test_records_on_the_command_line_follow_the_date_order(model):
    written, iso = (json.dumps({"records": [{"at": at}]}) for at in ["01/04/2024", "2024-04-01"])
    assert json_lines("predict", model, written, "--date-order", "dmy") == json_lines("predict", model, iso)


def test_each_payload_gives_what_predict_gives(model, folder):
    expected = json_lines("predict", model, "--input", write_csv(folder / "one.csv", HISTORY))
    assert [answer["predicted_label"] for answer in expected] == [row["bought"] for row in HISTORY]
    objects = records(HISTORY)
    arrays = [[*row.values(), None, None] for row in objects]
    last = pytest.approx(expected[-1]["probability"], abs=2e-3)
    requests = write_json_lines(folder / "requests.jsonl", [{"records": objects[:2]}, {"records": objects}])
    assert json_lines("predict", model, "--input", requests)[1]["probability"] == last
    with Server(model) as server:
        for sent in [objects, objects[::-1], objects[-3:], arrays]:
            assert server.post(json.dumps({"records": sent})).json()["probability"] == last
        both = [{"records": objects[:2]}, {"records": objects}]
        assert server.post(json.dumps({"instances": both})).json()[1]["probability"] == last
        lines = server.post("\n".join(map(json.dumps, both)), "application/jsonlines").body.splitlines()
        assert len(lines) == 2 and json.loads(lines[1])["probability"] == last
        by_row = server.post((folder / "one.csv").read_text(), "text/csv").json()
        assert len(by_row) == len(HISTORY) and by_row[-1]["probability"] == last
        sparse = [
            objects[0] | {"page": "cart", "amount": None},
            {"at": objects[1]["at"], "page": "never seen"},
        ]
        assert server.post(json.dumps({"records": sparse})).json()["predicted_label"] is True

        for body, message in [
            ({"inputs": "text"}, '{"records": [...]}'),
            ({"records": []}, "at least one"),
            ({"records": [objects[0] | {"amount": "lots"}]}, 'record 1: "lots" in the column "amount"'),
            ({"records": [objects[0] | {"at": "2024-02-30"}]}, "is not a time"),
            ({"records": [objects[0], objects[1] | {"visitor": "other"}]}, "mixes the entities"),
            ({"records": [{"at": "2024-01-01", "page": "home", "amuont": 1}]}, 'no column "amount"'),
            ({"records": [[1, 2]]}, ", ".join(INPUTS)),
            ({"records": [{}] * 100_000 + objects}, "more than 100000 records"),
        ]:
            status, said = server.post(json.dumps(body)).error()
            assert status == 400 and message in said
        for body, message in [
            ("at,page,amount,page\n2024-01-01,home,1,cart", 'two columns named "page"'),
            ("," * 1000, "more than 1000 columns"),
        ]:
            status, said = server.post(body, "text/csv").error()
            assert status == 400 and message in said


def test_embeddings_by_entity(pretrained, model, folder):
    for source in [[pretrained], [model, "--task", "feature-extraction"]]:
        answers = json_lines("predict", *source, "--input", folder / "unseen.csv", "--per-entity")
        assert [answer["entity"] for answer in answers] == sorted({row["visitor"] for row in UNSEEN})
        assert {len(answer["answer"]["embedding"]) for answer in answers} == {32}


def test_a_compiled_model_answers_alike_in_any_batch(model, folder, tmp_path):
    assert "--data" in refusal("compile", model, "--output", tmp_path / "int8")
    clary("compile", model, "--output", tmp_path / "int8", "--data", folder / "train.csv")
    assert evaluate(tmp_path / "int8", folder / "unseen.csv")["accuracy"] > 0.98
    together = json_lines("predict", tmp_path / "int8", "--input", folder / "unseen.csv")
    alone = json_lines("predict", tmp_path / "int8", json.dumps({"records": records(HISTORY)}))
    assert alone == [together[UNSEEN.index(HISTORY[-1])]]


def test_the_debugger_watches_a_table_model(folder, tmp_path):
    training = ["train", "--train", folder / "train.csv", "--output", tmp_path / "m", *CLASSES, *SMALL]
    result = clary(
        "debug",
        "--output",
        tmp_path / "d",
        "--",
        CLARY,
        *training,
        "--max-steps",
        200,
        "--learning-rate",
        1e-9,
        check=False,
    )
    assert (
        "LossNotDecreasing" in (tmp_path / "d/findings.json").read_text()
        and "has not fallen" in result.stdout + result.stderr
    )


def test_mistakes_get_a_message(folder, pretrained, model, base_model, tmp_path):
    command = ["train", "--train", folder / "train.csv", "--output", tmp_path / "m"]
    assert 'has no column "user"; it has "visitor"' in refusal(*command, "--entity-column", "user")
    assert "is a model of text" in refusal(*command, "--model", base_model, *NAMING)
    assert "are fixed" in refusal(*command, "--model", pretrained, "--layers", 3)
    assert "needs a pre-trained" in refusal(*command, *CLASSES, "--freeze-encoder")
    assert "needs --label-column" in refusal(*command, *NAMING, "--task", "table-regression")
    assert '"page" is not a time' in refusal(*command, "--time-column", "page")
    shutil.copytree(model, tmp_path / "mixed")
    shutil.copy(pretrained / "model.safetensors", tmp_path / "mixed")
    assert "classifier.dense.weight is missing" in refusal(
        "evaluate", tmp_path / "mixed", folder / "unseen.csv"
    )
