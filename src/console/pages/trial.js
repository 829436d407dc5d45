// The box that sends an endpoint one request, and shows the answer in the way that suits it.
import { card, field, fill, form, h, note, row, select } from "./elements.js";
import { parsed, post } from "./server.js";

const mostBars = 20;
const longestShown = 20_000;

const isList = (answer, key) =>
  Array.isArray(answer) && answer.length > 0 && answer.every((item) => item?.[key] !== undefined);

function bars(scores) {
  const best = scores.toSorted((a, b) => b[1] - a[1]).slice(0, mostBars);
  const cellsOf = ([label, score]) => [
    h("span", null, String(label)),
    h("meter", { value: score, "aria-label": label }),
    h("span", null, score >= 0 && score <= 1 ? `${(100 * score).toFixed(1)}%` : score.toPrecision(3)),
  ];
  return card(h("div", { class: "bars" }, best.map(cellsOf)));
}

// Offsets count code points.
function marked(text, entities) {
  const letters = [...text];
  const kinds = [];
  const parts = [];
  let position = 0;
  for (const { start, end, score, entity_group: group, entity } of entities.toSorted(
    (a, b) => a.start - b.start,
  )) {
    if (start < position) continue;
    const kind = String(group ?? entity);
    if (!kinds.includes(kind)) kinds.push(kind);
    const mark = h(
      "mark",
      { "data-kind": kind, title: `${(100 * score).toFixed(1)}%` },
      letters.slice(start, end).join(""),
    );
    mark.style.setProperty("--tone", `var(--series${kinds.indexOf(kind) % 7})`);
    parts.push(letters.slice(position, start).join(""), mark);
    position = end;
  }
  return card(h("p", { class: "marked" }, parts, letters.slice(position).join("")));
}

// The labels of several inputs look just like one input's, so `text` is given only if it was the only input.
function picture(text, answer) {
  const first = Array.isArray(answer?.[0]) ? answer[0] : answer;
  const areNumbers = (scores) => scores.every(([, score]) => typeof score === "number");
  if (isList(first, "start") && typeof text === "string") return marked(text, first);
  const scores =
    text && isList(first, "label")
      ? first.map((item) => [item.label, item.score])
      : Object.entries(answer?.probabilities ?? {});
  if (scores.length > 0 && areNumbers(scores)) return bars(scores);
  return (
    text && Array.isArray(first) && first.length === 0 && card(note("The model found nothing in this text."))
  );
}

function onlyInput(request) {
  const inputs = [request?.inputs].flat();
  return inputs.length === 1 ? inputs[0] : undefined;
}

export function trialBox(name) {
  const input = h("textarea", {
    rows: 3,
    required: true,
    placeholder: 'A text, or JSON such as {"records": [...]}',
  });
  const type = select([["", "a text, or JSON"], "application/jsonlines", "text/csv", "text/plain"]);
  const result = h("div", { "aria-live": "polite" });
  const send = async (body) => {
    const headers = { "Content-Type": type.value || "application/json" };
    return (await post("invoke", { query: { name }, headers, body })).text();
  };
  // Only the answer to the plain request shows which parameters the model takes.
  const askAbout = async (inputs) => {
    const plain = await send(JSON.stringify({ inputs }));
    const answer = parsed(plain);
    const parameters = isList(answer, "label")
      ? { top_k: mostBars }
      : isList(answer, "entity") && { aggregation_strategy: "simple" };
    return parameters ? send(JSON.stringify({ inputs, parameters })).catch(() => plain) : plain;
  };
  const ask = async () => {
    fill(result);
    const request = parsed(input.value);
    const isText = !type.value && !/^\s*\{/.test(input.value) && !Array.isArray(request);
    const text = isText || type.value === "text/plain" ? input.value : onlyInput(request);
    const body = await (isText ? askAbout(text) : send(input.value));
    const shown = picture(text, parsed(body));
    const raw = h(
      "pre",
      { class: "card", tabindex: 0 },
      body.slice(0, longestShown),
      body.length > longestShown && "…",
    );
    fill(result, shown, h("details", { open: !shown }, h("summary", null, "The answer as it came"), raw));
  };
  return [
    form("Send", "Sending…", ask, row(field("Request", input, "wide"), field("Sent as", type))),
    result,
  ];
}
