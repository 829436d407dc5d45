import { button, empty, field, fill, h, live, note, row, select } from "./elements.js";
import { withoutEscapes } from "./formats.js";
import { logs } from "./server.js";

const pageLines = 500;

// One page of lines is on screen at a time, so a long log costs no more than a short one.
function streamView(logGroupName, logStreamName) {
  const lines = h("pre", {
    class: "card",
    tabindex: 0,
    role: "log",
    "aria-live": "off",
    "aria-label": "Log",
  });
  const search = h("input", { type: "search", oninput: () => turnTo(undefined) });
  // Unset while the view follows the end.
  let nextToken;
  let page;
  const turnTo = (token) => {
    nextToken = token;
    lines.hasMoved = true;
    return status.refresh();
  };

  const find = async (phrase) => {
    const query = {
      logGroupName,
      logStreamNames: [logStreamName],
      limit: pageLines,
      filterPattern: JSON.stringify(phrase),
    };
    const found = { events: [], nextToken };
    do {
      const more = await logs("FilterLogEvents", { ...query, nextToken: found.nextToken });
      found.events.push(...more.events);
      found.nextToken = more.nextToken;
    } while (found.nextToken && found.events.length < pageLines && search.value === phrase);
    return { phrase, ...found };
  };
  const load = () =>
    search.value
      ? find(search.value)
      : logs("GetLogEvents", { logGroupName, logStreamName, limit: pageLines, nextToken });

  const render = (loaded) => {
    page = loaded;
    const wasAtEnd = lines.scrollHeight - lines.scrollTop - lines.clientHeight < 30;
    fill(
      lines,
      page.events.map((event) =>
        h(
          "span",
          { title: new Date(event.timestamp).toLocaleString() },
          withoutEscapes(event.message) || " ",
        ),
      ),
    );
    lines.hidden = page.events.length === 0;
    if (wasAtEnd || lines.hasMoved) lines.scrollTop = page.phrase ? 0 : lines.scrollHeight;
    lines.hasMoved = false;
    if (page.phrase) {
      const more = page.nextToken && button("More matches", () => turnTo(page.nextToken));
      return page.events.length > 0
        ? row(note(`${page.events.length} matching lines`), more)
        : empty("No line holds that. Case counts.");
    }
    return [
      page.events.length === 0 &&
        empty(nextToken ? "There are no more lines that way." : "Nothing has been printed yet."),
      row(
        page.events.length > 0 &&
          !/^b\/0+$/.test(page.nextBackwardToken) &&
          button("Earlier", () => turnTo(page.nextBackwardToken)),
        nextToken && [
          button("Later", () => turnTo(page.nextForwardToken)),
          button("Follow the end", () => turnTo(undefined)),
        ],
      ),
    ];
  };
  const status = live(load, render, { seconds: 1, goesOn: () => !nextToken && !search.value });
  return [row(field("Search the log", search, "wide")), lines, status];
}

export function logViewer(logGroupName, logStreamNamePrefix) {
  const load = async () => {
    const { logStreams } = await logs("DescribeLogStreams", {
      logGroupName,
      logStreamNamePrefix,
      limit: 200,
    });
    return logStreams.map((stream) => stream.logStreamName);
  };
  let chosen;
  return live(
    load,
    (names) => {
      if (names.length === 0) return empty("No log yet. It starts with the first instance.");
      const view = h("div");
      const show = () => fill(view, streamView(logGroupName, (chosen = choice.value)));
      const choice = select(names, { onchange: show });
      if (names.includes(chosen)) choice.value = chosen;
      show();
      return [names.length > 1 && row(field("Instance", choice)), view];
    },
    { seconds: 1 },
  );
}
