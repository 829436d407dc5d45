import {
  badge,
  button,
  empty,
  field,
  h,
  link,
  live,
  note,
  paged,
  route,
  row,
  section,
  select,
  table,
} from "./elements.js";
import { brief, dateOf, durationOf } from "./formats.js";
import { metricCharts, metricsOf } from "./metrics.js";
import { sagemaker } from "./server.js";

const mostCompared = 7;

// The API spells its members after the kind of job.
export const kindNamed = (kind) =>
  ({ training: "Training", transform: "Transform", compilation: "Compilation" })[kind];
export const endOf = (job) => job.TrainingEndTime ?? job.TransformEndTime ?? job.CompilationEndTime;

// The SDK adds some for itself.
export const ownHyperparameters = (job) =>
  Object.entries(job.HyperParameters ?? {}).filter(([name]) => !name.startsWith("sagemaker_"));

export function jobsPage(kind = "training") {
  const Kind = kindNamed(kind);
  const chosen = new Set();
  const kinds = select(["training", "transform", "compilation"], {
    onchange: () => (location.hash = route("jobs", kinds.value)),
  });
  kinds.value = kind;
  const statuses = [
    ["", "any"],
    ["InProgress", "in progress"],
    ["Completed", "completed"],
    ["Failed", "failed"],
    ["Stopped", "stopped"],
  ];
  const status = select(statuses, { onchange: () => list.restart() });
  const search = h("input", { type: "search", oninput: () => list.restart() });

  const load = async (NextToken) => {
    const query = {
      MaxResults: 50,
      NextToken,
      StatusEquals: status.value,
      NameContains: search.value.trim(),
    };
    const page = await sagemaker(`List${Kind}Jobs`, query);
    return {
      items: page[`${Kind}JobSummaries`],
      next: page.NextToken,
      isFiltered: Boolean(status.value || search.value),
    };
  };
  const tick = (name) =>
    h("input", {
      type: "checkbox",
      "aria-label": `Compare ${name}`,
      checked: chosen.has(name),
      onchange: (event) => (event.target.checked ? chosen.add(name) : chosen.delete(name)),
    });
  const cellsOf = (job) => {
    const name = job[`${Kind}JobName`];
    const title = [kind === "training" && tick(name), link(name, "jobs", kind, name)];
    return [
      title,
      badge(job[`${Kind}JobStatus`]),
      dateOf(job.CreationTime),
      endOf(job) && durationOf(endOf(job) - job.CreationTime),
    ];
  };
  const list = paged(load, ({ items, isFiltered }) => {
    if (items.length > 0) return table(["Name", "Status", "Created", "Took"], items.map(cellsOf));
    if (isFiltered) return empty("No job matches. Clear the search or the status.");
    return empty(
      `No ${kind} jobs yet. `,
      link("Train a model", "new"),
      ', or run your SageMaker code after eval "$(clary env)".',
    );
  });
  const compare = button("Compare", () => {
    if (chosen.size < 2 || chosen.size > mostCompared)
      throw new Error(`Tick 2 to ${mostCompared} jobs to compare.`);
    location.hash = route("compare", ...chosen);
  });
  return [
    "Jobs",
    row(
      field("Kind", kinds),
      field("Status", status),
      field("Name contains", search, "wide"),
      kind === "training" && compare,
    ),
    list,
  ];
}

export function comparisonPage(...names) {
  const load = async () => {
    const jobs = await Promise.all(
      names
        .slice(0, mostCompared)
        .map((TrainingJobName) => sagemaker("DescribeTrainingJob", { TrainingJobName })),
    );
    return { jobs, metrics: await Promise.all(jobs.map(metricsOf)) };
  };
  const sideBySide = (jobs, pairsOf, keeps) => {
    const values = jobs.map((job) => new Map(pairsOf(job)));
    const keys = [...new Set(values.flatMap((ofJob) => [...ofJob.keys()]))].sort();
    const rows = keys.map((key) => [key, ...values.map((ofJob) => ofJob.get(key))]).filter(keeps);
    const headings = [
      "",
      ...jobs.map((job) => link(job.TrainingJobName, "jobs", "training", job.TrainingJobName)),
    ];
    return rows.length > 0 ? table(headings, rows, "text") : note("None.");
  };
  const render = ({ jobs, metrics }) => [
    metricCharts(metrics),
    section(
      "Last values",
      sideBySide(
        jobs,
        (job) => job.FinalMetricDataList.map((last) => [last.MetricName, brief(last.Value)]),
        Boolean,
      ),
    ),
    section(
      "Hyperparameters that differ",
      sideBySide(jobs, ownHyperparameters, ([, ...cells]) => new Set(cells).size > 1),
    ),
  ];
  return ["Jobs compared", live(load, render, { goesOn: ({ jobs }) => !jobs.every(endOf) })];
}
