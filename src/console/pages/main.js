import { card, failure, fill, h, link, note, route } from "./elements.js";
import { endpointPage, endpointsPage } from "./endpoints.js";
import { jobPage } from "./job.js";
import { comparisonPage, jobsPage } from "./jobs.js";
import { newJobPage } from "./new_job.js";
import { isSignedIn, signIn, signOut } from "./server.js";
import { storagePage } from "./storage.js";

const main = document.querySelector("main");

// Each gives a title and its contents.
const pages = new Map([
  ["jobs", (kind, name) => (name ? jobPage(kind, name) : jobsPage(kind))],
  ["compare", comparisonPage],
  ["new", newJobPage],
  ["endpoints", (name) => (name ? endpointPage(name) : endpointsPage())],
  ["storage", storagePage],
]);

const signInPage = (problem) => [
  "Sign in",
  problem && failure(problem),
  card(
    h(
      "p",
      null,
      "Run ",
      h("code", null, "clary console"),
      " on the server's machine, and open the link that it prints.",
    ),
  ),
];

async function currentPage() {
  if (location.hash === "#sign-out") signOut();
  const code = location.hash.match(/^#sign-in=(.*)/)?.[1];
  if (!location.hash.startsWith("#/")) history.replaceState(null, "", route("jobs"));
  try {
    if (code) await signIn(code);
  } catch (error) {
    if (!isSignedIn()) return signInPage(error.message);
  }
  if (!isSignedIn()) return signInPage();
  try {
    const [name, ...parts] = location.hash.slice(2).split("/").map(decodeURIComponent);
    return pages.get(name)(...parts);
  } catch {
    return ["No such page", note("Go to ", link("the jobs", "jobs"), ".")];
  }
}

async function show() {
  const [title, ...contents] = await currentPage();
  document.title = `${title} · Clary`;
  fill(main, h("h1", null, title), contents);
  for (const item of document.querySelectorAll("header a")) {
    item.ariaCurrent = location.hash.startsWith(item.hash) ? "page" : null;
  }
}

addEventListener("hashchange", async () => {
  await show();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
show();
