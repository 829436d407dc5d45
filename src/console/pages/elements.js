// What pages are made of. Strings only ever become text nodes, never markup.

export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const route = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
export const link = (text, ...parts) => h("a", { href: route(...parts) }, text);
export const row = (...children) => h("div", { class: "row" }, children);
export const card = (...children) => h("div", { class: "card" }, children);
export const note = (...children) => h("p", { class: "note" }, children);
export const empty = (...children) => card(note(children));
export const section = (title, ...children) => h("section", null, h("h2", null, title), children);
export const failure = (message) => h("div", { class: "card bad", role: "alert" }, h("p", null, message));
export const field = (title, control, kind) => h("label", { class: kind }, title, control);
export const facts = (pairs) =>
  card(
    h(
      "dl",
      null,
      pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", null, name), h("dd", null, value)]),
    ),
  );

// Each choice is a value, or a value and its title.
export function select(choices, attributes) {
  const options = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  return h(
    "select",
    attributes,
    options.map(([value, title]) => h("option", { value }, title)),
  );
}

export function table(headings, rows, kind) {
  const line = (tag, cells) =>
    h(
      "tr",
      null,
      cells.map((cell) => h(tag, null, cell)),
    );
  return card(
    h(
      "table",
      { class: kind },
      line("th", headings),
      rows.map((cells) => line("td", cells)),
    ),
  );
}

export function toneOf(status) {
  if (/^(completed|inservice|noissuesfound)$/i.test(status)) return "good";
  if (/^(issuesfound|.*failed)$/i.test(status)) return "bad";
  return /^(stopped|error)$/i.test(status) ? "quiet" : "busy";
}

export function badge(status) {
  const words = status
    .replace(/^INPROGRESS$/, "InProgress")
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase();
  return h("span", { class: `badge ${toneOf(status)}` }, words[0].toUpperCase() + words.slice(1));
}

// Runs `work` once at a time, and shows its failure at the end of the control's section.
export async function attempt(control, work, busyTitle) {
  if (control.ariaBusy) return;
  const title = control.textContent;
  const place = control.closest(".row, .card") ?? control;
  place.shownFailure?.remove();
  control.ariaBusy = true;
  if (busyTitle) control.textContent = busyTitle;
  try {
    await work();
  } catch (error) {
    place.after((place.shownFailure = failure(error.message)));
  } finally {
    control.ariaBusy = null;
    if (busyTitle) control.textContent = title;
  }
}

export function button(title, work, { kind, busyTitle } = {}) {
  const element = h(
    "button",
    { type: "button", class: kind, onclick: () => attempt(element, work, busyTitle) },
    title,
  );
  return element;
}

// Enter in any field presses the button.
export function form(title, busyTitle, work, ...children) {
  const submit = h("button", { class: "main" }, title);
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(submit, work, busyTitle);
  };
  return h("form", { onsubmit }, children, row(submit));
}

// Shows render(await load()), and keeps it current while it is on the page and `goesOn(data)`. refresh() loads at once.
export function live(load, render, { seconds = 2, goesOn = () => true } = {}) {
  const element = h("div", null, note("Loading…"));
  let shown, timer;
  let latest = 0;
  element.refresh = async () => {
    clearTimeout(timer);
    const turn = ++latest;
    let repeats = true;
    try {
      const data = await load();
      if (turn !== latest) return;
      repeats = goesOn(data);
      if (shown !== (shown = JSON.stringify(data))) replaceKeepingFocus(element, render(data));
    } catch (error) {
      if (turn !== latest) return;
      if (shown !== (shown = error.message)) replaceKeepingFocus(element, failure(error.message));
    }
    const tick = () =>
      document.hidden ? (timer = setTimeout(tick, 500)) : element.isConnected && element.refresh();
    if (repeats) timer = setTimeout(tick, 1000 * seconds);
  };
  element.refresh();
  return element;
}

function replaceKeepingFocus(element, contents) {
  const controls = () => [...element.querySelectorAll("a, button, input, select")];
  const nameOf = (control) => control.ariaLabel ?? control.textContent;
  const focused = controls().find((control) => control === document.activeElement);
  fill(element, contents);
  if (focused)
    controls()
      .find((control) => nameOf(control) === nameOf(focused))
      ?.focus({ preventScroll: true });
}

// A live list in pages. load(token) gives { items, next }. restart() goes back to the first page.
export function paged(load, render, options) {
  const tokens = [];
  const turn = (change) => () => {
    change();
    return list.refresh();
  };
  const list = live(
    () => load(tokens.at(-1)),
    (page) => [
      render(page),
      row(
        tokens.length > 0 &&
          button(
            "Previous page",
            turn(() => tokens.pop()),
          ),
        page.next &&
          button(
            "Next page",
            turn(() => tokens.push(page.next)),
          ),
      ),
    ],
    options,
  );
  list.restart = turn(() => (tokens.length = 0));
  return list;
}
