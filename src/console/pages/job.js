import { chart, charts, linesOf } from "./charts.js";
import {
  badge,
  button,
  empty,
  facts,
  failure,
  field,
  h,
  link,
  live,
  note,
  route,
  row,
  section,
  select,
  table,
  toneOf,
} from "./elements.js";
import { brief, clockOf, dateOf, durationOf, newName, withoutEscapes } from "./formats.js";
import { endOf, kindNamed, ownHyperparameters } from "./jobs.js";
import { logViewer } from "./logs.js";
import { metricCharts, metricsOf } from "./metrics.js";
import { role } from "./new_job.js";
import { clary, post, sagemaker } from "./server.js";
import { folderListing, parseUri } from "./storage.js";

async function compile(job) {
  const name = newName(`${job.TrainingJobName}-int8`);
  const channels = new Map(
    job.InputDataConfig.map((channel) => [channel.ChannelName, channel.DataSource.S3DataSource.S3Uri]),
  );
  const options = {
    data: channels.get("train") ?? channels.get("training"),
    encoding: job.HyperParameters.encoding,
  };
  await sagemaker("CreateCompilationJob", {
    CompilationJobName: name,
    RoleArn: role,
    InputConfig: { S3Uri: job.ModelArtifacts.S3ModelArtifacts },
    OutputConfig: {
      S3OutputLocation: job.OutputDataConfig.S3OutputPath,
      CompilerOptions: JSON.stringify(options),
    },
  });
  location.hash = route("jobs", "compilation", name);
}

async function deploy(jobName) {
  const name = newName(jobName);
  await post("deploy", { query: { job: jobName, name } });
  location.hash = route("endpoints", name);
}

async function openReport(name) {
  open((await clary("MakeLink", { kind: "report", name })).link, "_blank", "noopener");
}

function actions(Kind, job) {
  const name = job[`${Kind}JobName`];
  const status = job[`${Kind}JobStatus`];
  const hasModel = /completed/i.test(status) && job.ModelArtifacts;
  const stop = () =>
    confirm(`Stop ${name}? What it has saved is kept.`) &&
    sagemaker(`Stop${Kind}Job`, { [`${Kind}JobName`]: name });
  return row(
    badge(status),
    /inprogress/i.test(status) && button("Stop", stop),
    hasModel && button("Deploy", () => deploy(name), { kind: "main", busyTitle: "Deploying…" }),
    hasModel &&
      job.AlgorithmSpecification?.TrainingImage === "clary" &&
      button("Compile to int8", () => compile(job)),
    job.ProfilingStatus === "Enabled" && button("Profiler report", () => openReport(name)),
  );
}

function overview(Kind, job) {
  // Every kind of job goes through a training job's statuses.
  const steps = job.SecondaryStatusTransitions.map((step) => [
    `${step.Status}: ${step.StatusMessage}`.replaceAll("Training", Kind),
    clockOf(step.StartTime),
    step.EndTime > step.StartTime && durationOf(step.EndTime - step.StartTime),
  ]);
  const resources = job.ResourceConfig ?? job.TransformResources;
  const inputs = (job.InputDataConfig ?? []).map((channel) => [
    `Channel ${channel.ChannelName}`,
    channel.DataSource.S3DataSource.S3Uri,
  ]);
  const settings = facts([
    ["Created", dateOf(job.CreationTime)],
    ["Image", job.AlgorithmSpecification?.TrainingImage],
    ["Model", job.ModelName ?? job.InputConfig?.S3Uri],
    ["Instances", resources && `${resources.InstanceCount ?? 1} × ${resources.InstanceType}`],
    ...inputs,
    ["Input", job.TransformInput?.DataSource.S3DataSource.S3Uri],
    ["Script", job.HyperParameters?.sagemaker_program],
    ...ownHyperparameters(job),
  ]);
  const timeline = section("Timeline", table(["Step", "Began", "Took"], steps));
  return h("div", { class: "halves" }, timeline, section("Settings", settings));
}

const rulesOf = (job) => [
  ...(job.DebugRuleEvaluationStatuses ?? []),
  ...(job.ProfilerRuleEvaluationStatuses ?? []),
];

// A rule may outlast its job.
const isActive = (job) =>
  !endOf(job) || rulesOf(job).some((rule) => toneOf(rule.RuleEvaluationStatus) === "busy");

function findings(job) {
  const rules = rulesOf(job);
  if (rules.length === 0)
    return empty("This job has no rules. Give its estimator some, such as DefaultChecks.");
  return rules.map(({ RuleConfigurationName: name, RuleEvaluationStatus: status, StatusDetails: details }) =>
    h(
      "div",
      { class: `card ${toneOf(status)}` },
      h("h3", null, badge(status), name),
      details &&
        h("p", null, details.replace(/^RuleEvaluationConditionMet.* at step (\d+).*\n/, "At step $1: ")),
    ),
  );
}

function metrics(describe) {
  const load = async () => {
    const job = await describe();
    return { hasEnded: Boolean(endOf(job)), last: job.FinalMetricDataList, lines: await metricsOf(job) };
  };
  const render = ({ hasEnded, last, lines }) => {
    if (last.length === 0)
      return empty(
        hasEnded
          ? "No line of the log matched a metric definition."
          : "None yet. They appear as the job prints them.",
      );
    return [
      table(
        last.map((metric) => metric.MetricName),
        [last.map((metric) => brief(metric.Value))],
        "text",
      ),
      note(
        "The last values printed. A point in a chart is the mean of a second or more, over all instances.",
      ),
      metricCharts([lines]),
    ];
  };
  return live(load, render, { goesOn: ({ hasEnded }) => !hasEnded });
}

function tensors(name, describe) {
  let tensor = "";
  const load = async () => ({
    hasEnded: Boolean(endOf(await describe())),
    ...(await clary("TensorHistory", { job: name, tensor })),
  });
  const render = (history) => {
    if (history.names.length === 0)
      return empty(
        `${history.hasEnded ? "No tensor was saved" : "None yet"}. A rule or a collection in the job's request saves them.`,
      );
    const choose = (event) => {
      tensor = event.target.value;
      view.refresh();
    };
    const choice = select(history.names, { onchange: choose, "aria-label": "Tensor" });
    choice.value = history.tensor;
    const lines = (...series) => linesOf(history.steps, (point) => point.step, series);
    const broken = history.steps.find((point) => point.not_finite > 0);
    return [
      row(field("Tensor", choice, "wide")),
      broken && failure(`It has values that are not finite by step ${broken.step}.`),
      charts([
        chart(
          "Size",
          "Step",
          lines(["mean of absolute values", "abs_mean"], ["standard deviation", "deviation"]),
          true,
        ),
        chart("Range", "Step", lines(["maximum", "maximum"], ["mean", "mean"], ["minimum", "minimum"])),
      ]),
    ];
  };
  const view = live(load, render, { seconds: 5, goesOn: ({ hasEnded }) => !hasEnded });
  return view;
}

function artifacts(job) {
  const uri = job.ModelArtifacts?.S3ModelArtifacts ?? job.TransformOutput.S3OutputPath;
  const [bucket, key] = parseUri(uri);
  const folder = key.endsWith(".tar.gz")
    ? key.slice(0, key.lastIndexOf("/") + 1)
    : key.replace(/[^/]$/, "$&/");
  if (!endOf(job)) return empty("They appear when the job ends.");
  return [
    folderListing(bucket, folder, "The job saved nothing."),
    h("p", null, link("Browse the bucket", "storage", bucket)),
  ];
}

export function jobPage(kind, name) {
  const Kind = kindNamed(kind);
  const describe = () => sagemaker(`Describe${Kind}Job`, { [`${Kind}JobName`]: name });
  // Each part is drawn again only when what it shows has changed.
  const part = (render) => {
    const load = async () => ({
      ...(await describe()),
      TrainingTimeInSeconds: 0,
      BillableTimeInSeconds: 0,
      FinalMetricDataList: [],
    });
    return live(load, render, { seconds: 1, goesOn: isActive });
  };
  const isTraining = kind === "training";
  const details = () => [
    part((job) => [actions(Kind, job), job.FailureReason && failure(withoutEscapes(job.FailureReason))]),
    isTraining && [section("Metrics", metrics(describe)), section("Rules", part(findings))],
    part((job) => overview(Kind, job)),
    section("Log", logViewer(`/aws/sagemaker/${Kind}Jobs`, `${name}/`)),
    isTraining && section("Tensors", tensors(name, describe)),
    section("Artifacts", part(artifacts)),
  ];
  return [name, live(describe, details, { goesOn: () => false })];
}
