"""The console, in Chromium and over plain HTTP."""

import gzip
import http.client
import json
import re
from urllib.parse import quote

import pytest
from browsing import chromium, expect, go, open_console, photograph, press, sign_in_link
from deploying import Endpoint, create_model, files_of
from local_aws import LocalAws, archive_of
from tiny_models import reviews
from visits import records, visits, write_csv

MARKUP = "<img src=x onerror=alert(1)> 日本語 한국어"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, aws):
    opened = open_console(browser, aws)
    yield opened
    opened.context.close()
    assert opened.errors == []


def test_from_an_uploaded_file_to_an_answer(page, aws, base_model, tmp_path):
    model = aws.put("console/base/model.tar.gz", archive_of(files_of(base_model)))
    rows = [
        {"id": index, "本文": row["text"], "mood": row["label"]} for index, row in enumerate(reviews(400))
    ]
    page.get_by_role("link", name="New job").click()
    page.get_by_label("Upload a file").set_input_files(
        write_csv(tmp_path / "my reviews.csv", rows, delimiter=";")
    )
    expect(page.get_by_role("cell", name=rows[0]["本文"], exact=True)).to_be_visible()
    page.get_by_label("Model:").fill(model)
    page.get_by_label("Text column").select_option("本文")
    page.get_by_label("Label column").select_option("mood")
    page.get_by_label("Learning rate").fill("0.003")
    photograph(page, "new-job")
    page.keyboard.press("Enter")

    expect(page.locator(".badge").first).to_have_text("Completed")
    expect(page.get_by_role("log")).to_contain_text("saved the model")
    expect(page.get_by_role("img", name="validation:accuracy")).to_be_visible()
    expect(page.get_by_text("No issues found")).to_be_visible()
    page.get_by_label("Tensor", exact=True).select_option("classifier.weight")
    expect(page.get_by_role("img", name="Range")).to_be_visible()
    photograph(page, "job")
    with page.expect_download() as download:
        press(page, "model.tar.gz")
    assert b"model.safetensors" in gzip.decompress(download.value.path().read_bytes())
    with page.context.expect_page() as opened:
        press(page, "Profiler report")
    expect(opened.value.get_by_role("img").first).to_be_visible()
    assert opened.value.evaluate("origin") == "null"

    press(page, "Compile to int8")
    expect(page.get_by_role("log")).to_contain_text("match fp32")
    press(page, "Deploy")
    page.get_by_label("Request").fill("a superb dress")
    press(page, "Send")
    expect(page.locator(".bars")).to_have_text(re.compile(r"^positive(9\d|100)\.\d%negative"))
    expect(page.get_by_role("img", name="Latency")).to_be_visible()
    page.emulate_media(color_scheme="dark")
    photograph(page, "endpoint")
    name = page.get_by_role("heading", level=1).inner_text()
    press(page, "Delete")
    expect(page.get_by_role("heading", level=1)).to_have_text("Endpoints")
    assert aws.sagemaker.list_endpoints(NameContains=name)["Endpoints"] == []


def test_from_an_event_log_to_an_answer(page, tmp_path):
    go(page, "new")
    page.get_by_label("Upload a file").set_input_files(write_csv(tmp_path / "visits.csv", visits(60)))
    page.get_by_label("Model:").press_sequentially("tabbert")
    page.keyboard.press("Tab")
    for title, column in [("Entity", "visitor"), ("Time", "at"), ("Label", "bought")]:
        page.get_by_label(f"{title} column").select_option(column)
    page.get_by_label("Columns to ignore").fill("spent,stayed")
    page.get_by_label("Epochs").fill("2")
    press(page, "Train")
    expect(page.get_by_role("img", name="Range")).to_be_visible()
    page.set_viewport_size({"width": 380, "height": 700})
    expect(page.locator("html")).to_have_js_property("scrollWidth", 380)
    press(page, "Deploy")
    page.get_by_role("textbox", name="Request").fill(json.dumps({"records": records(visits(1))}))
    press(page, "Send")
    expect(page.locator(".bars meter")).to_have_count(2)
    page.get_by_label("Sent as").select_option("text/csv")
    page.get_by_role("textbox", name="Request").fill("visitor,at,page\nv1,2024-01-01 10:00,cart")
    press(page, "Send")
    expect(page.get_by_role("alert")).to_have_text(re.compile('^the request body has no column "amount"'))
    assert "424" in page.errors.pop()
    press(page, "Delete")
    expect(page.get_by_role("heading", level=1)).to_have_text("Endpoints")


def test_the_answers_for_several_texts_are_not_drawn_as_one(page, aws, classifier):
    with Endpoint(aws, create_model(aws, files_of(classifier), "clary")) as endpoint:
        go(page, f"endpoints/{endpoint.name}")
        for inputs, bars in [(["great"], 1), (["great", "awful"], 0)]:
            page.get_by_role("textbox", name="Request").fill(json.dumps({"inputs": inputs}))
            press(page, "Send")
            expect(page.locator("details")).to_have_text(re.compile("score.*" * len(inputs)))
            assert page.locator(".bars").count() == bars
        go(page, "jobs")


def test_entities_are_marked_in_the_text(page, aws, tagger):
    with Endpoint(aws, create_model(aws, files_of(tagger), "clary")) as endpoint:
        go(page, "endpoints")
        photograph(page, "endpoints")
        page.get_by_role("link", name=endpoint.name, exact=True).click()
        page.get_by_label("Request").fill("😀 we met alice")
        press(page, "Send")
        expect(page.locator("mark").last).to_have_text("alice")
        expect(page.locator(".marked")).to_have_text("😀 we met alice")
        photograph(page, "entities")
        go(page, "jobs")


def test_a_running_job_is_followed_searched_and_stopped(page, aws):
    coloured = f"\x1b[1;31m{MARKUP}\x1b[0m"
    script = f"import time\nfor i in range(1200): print('line', i)\nprint({coloured!r}, flush=True)"
    script += "\ntime.sleep(600)"
    name = aws.start_job(script, hyperparameters={"note": MARKUP})
    page.get_by_label("Name contains").fill(name)
    page.get_by_role("link", name=name, exact=True).click()
    log = page.get_by_role("log")
    expect(log.locator("span").last).to_have_text(MARKUP)
    press(page, "Earlier")
    expect(log).to_contain_text("line 300")
    page.get_by_label("Search the log").fill("line 119")
    expect(log.locator("span")).to_have_count(11)
    press(page, "Stop")
    expect(page.locator(".badge").first).to_have_text("Stopped")
    assert page.locator("img").count() == 0


def test_jobs_are_compared_and_a_failure_is_explained(page, aws):
    definitions = {"MetricDefinitions": [{"Name": "loss", "Regex": "loss=(.*)"}]}
    names = [
        aws.run_job(
            f"print('loss={rate}')\nassert {rate} < 1, 'too bold'",
            algorithm=definitions,
            hyperparameters={"rate": rate},
        )["TrainingJobName"]
        for rate in [0.5, 2]
    ]
    for name in names:
        page.get_by_label(f"Compare {name}", exact=True).check()
    photograph(page, "jobs")
    press(page, "Compare")
    lines = json.loads(page.get_by_role("img", name="loss").get_attribute("data-chart"))["lines"]
    assert [(line["name"], line["y"]) for line in lines] == [(names[0], [0.5]), (names[1], [2])]
    expect(page.get_by_role("row", name="rate 0.5 2")).to_be_visible()
    photograph(page, "compare")
    page.get_by_role("link", name=names[1]).first.click()
    expect(page.get_by_role("alert")).to_contain_text("too bold")
    photograph(page, "failed")


def test_storage_is_browsed_and_its_pages_are_only_downloaded(page, aws):
    aws.put(f"shown/{MARKUP}/a b#c?.html", "<script>alert(1)</script>")
    aws.put("shown/rows.jsonl.gz", gzip.compress(json.dumps({"text": MARKUP, "label": 1}).encode()))
    page.get_by_role("link", name="Storage").click()
    expect(page.get_by_text("The disk has")).to_be_visible()
    photograph(page, "storage")
    for name in ["tests", "shown/", f"{MARKUP}/"]:
        page.get_by_role("link", name=name, exact=True).click()
    with page.expect_download() as download:
        press(page, "a b#c?.html")
    assert download.value.path().read_text() == "<script>alert(1)</script>"
    page.go_back()
    expect(page.get_by_role("row", name=f"{MARKUP}/ 1 25 B")).to_be_visible()
    photograph(page, "folder")
    page.get_by_role("link", name="Train on it").click()
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()


def test_a_file_is_shown_with_those_that_a_job_would_get_too(page, aws):
    uri = aws.put("alike/rows.json", json.dumps({"text": "a" + "あ" * 300, "label": 1}))
    aws.put("alike/rows.jsonl", "")
    go(page, f"new/{quote(uri, safe='')}")
    expect(page.get_by_role("alert")).to_contain_text("also be given alike/rows.jsonl,")
    expect(page.get_by_role("cell").first).to_have_text("a" + "あ" * 199 + "…")


def test_a_sign_in_that_has_ended_leads_to_the_sign_in_page(page):
    page.evaluate("localStorage.setItem('clary-pass', '1.0')")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    assert "401" in page.errors.pop()


def test_empty_and_failed_states_say_what_to_do(browser, tmp_path):
    with LocalAws(tmp_path / "data") as fresh:
        page = open_console(browser, fresh)
        expect(page.get_by_role("link", name="Train a model")).to_be_visible()
        go(page, "new")
        page.get_by_label("Upload a file").set_input_files(
            {"name": "old.csv", "mimeType": "", "buffer": b"text,label\n\x93\xfa,1\n"}
        )
        expect(page.get_by_role("alert")).to_have_text(re.compile("^old.csv.*UTF-8"))
        page.get_by_label("Encoding").select_option("Shift_JIS")
        expect(page.get_by_role("cell", name="日")).to_be_visible()
        go(page, "jobs")
    expect(page.get_by_role("alert")).to_contain_text("Start it with `clary server`")
    page.get_by_role("link", name="Sign out").click()
    expect(page.get_by_text("clary console")).to_be_visible()


def request(aws, method, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", aws.port)
    connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    return response.status, response.headers, response.read()


def test_each_action_needs_its_own_pass(aws):
    code = sign_in_link(aws).split("=")[1]
    session = json.loads(request(aws, "POST", "/_console/sign-in", X_Clary_Pass=code)[2])["pass"]
    wanted = json.dumps({"kind": "download", "name": aws.put("private/a", "secret")})
    answer = request(
        aws, "POST", "/_console/call", wanted, X_Clary_Pass=session, X_Amz_Target="Console.MakeLink"
    )
    link = "/_console/" + json.loads(answer[2])["link"]
    status, headers, body = request(aws, "GET", link)
    assert (status, body, headers["Content-Security-Policy"]) == (200, b"secret", "sandbox")
    assert request(aws, "GET", link.replace("%2Fa", "%2Fb"))[0] == 401
    assert request(aws, "GET", f"/_console/report?name=job&pass={session}")[0] == 401
    for action in ["call", "upload", "invoke", "deploy", "delete-endpoint"]:
        for wrong in ["", code, link.split("pass=")[1], "9" + session]:
            assert request(aws, "POST", f"/_console/{action}?name=a", X_Clary_Pass=wrong)[0] == 401
    assert request(aws, "POST", "/_console/sign-in", X_Clary_Pass=session)[0] == 401
    assert request(aws, "POST", "/_console/deploy?name=a&job=/etc", X_Clary_Pass=session)[0] == 400
    assert request(aws, "GET", "/", Accept="text/html")[1]["Location"] == "/_console/"
