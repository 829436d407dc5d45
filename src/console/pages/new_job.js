import {
  attempt,
  failure,
  field,
  fill,
  form,
  h,
  note,
  route,
  row,
  section,
  select,
  table,
} from "./elements.js";
import { newName } from "./formats.js";
import { clary, post, sagemaker } from "./server.js";
import { parseUri } from "./storage.js";

export const role = "arn:aws:iam::000000000000:role/Clary";

const mostUploadBytes = 5 * 2 ** 30;
const tableModel = "tabbert";
const usualModels = [
  ["sentence-transformers/all-MiniLM-L6-v2", "English; small and quick"],
  ["FacebookAI/roberta-base", "English; more accurate"],
  ["FacebookAI/xlm-roberta-base", "100 languages"],
  [tableModel, "an event log, from scratch"],
];

const channel = (ChannelName, S3Uri) => ({
  ChannelName,
  DataSource: { S3DataSource: { S3DataType: "S3Prefix", S3Uri } },
});

function request(name, uri, model, settings) {
  const isStored = model.startsWith("s3://");
  const output = `s3://${parseUri(uri)[0]}/jobs`;
  const given = Object.entries({ ...settings, model: isStored ? "" : model, log_steps: "5" }).filter(
    ([, value]) => value,
  );
  return {
    TrainingJobName: name,
    RoleArn: role,
    AlgorithmSpecification: {
      TrainingImage: "clary",
      TrainingInputMode: "File",
      MetricDefinitions: [{ Name: "step:loss", Regex: "^step: \\d+ loss: (\\S+)" }],
    },
    HyperParameters: Object.fromEntries(given),
    InputDataConfig: [channel("train", uri), ...(isStored ? [channel("model", model)] : [])],
    OutputDataConfig: { S3OutputPath: output },
    ResourceConfig: { InstanceType: "ml.c5.2xlarge", InstanceCount: 1, VolumeSizeInGB: 30 },
    DebugHookConfig: { S3OutputPath: output },
    DebugRuleConfigurations: [
      { RuleConfigurationName: "Checks", RuleParameters: { rule_to_invoke: "DefaultChecks" } },
    ],
    ProfilerConfig: { S3OutputPath: output },
  };
}

function trainingForm(uri, encoding, { columns, rows }) {
  const column = (name, unset) => select([["", unset], ...columns], { name });
  const ofText = row(field("Text column", column("text_column", "found automatically")));
  const ofTable = row(
    field("Entity column", column("entity_column", "none")),
    field("Time column", column("time_column", "none")),
    field("Columns to ignore", h("input", { name: "ignore_columns", placeholder: "a,b" })),
  );
  const label = row(field("Label column", column("label_column", "found automatically")));
  const showColumns = () => {
    const isTable = model.value.trim() === tableModel;
    [ofText.hidden, ofTable.hidden, label.hidden] = [
      isTable || columns.length === 0,
      !isTable,
      columns.length === 0,
    ];
    label.querySelector("select").required = isTable;
    label.querySelector("option").textContent = isTable ? "choose one" : "found automatically";
  };
  const model = h("input", { list: "models", placeholder: usualModels[0][0], oninput: showColumns });
  const name = h("input", {
    required: true,
    maxlength: 63,
    value: newName(uri.split("/").at(-1).split(".")[0]),
  });
  const number = (key, attributes) =>
    h("input", { name: key, type: "number", placeholder: "automatic", ...attributes });
  showColumns();

  const train = async () => {
    const shown = [...element.elements].filter((control) => control.name && !control.closest("[hidden]"));
    const settings = {
      ...Object.fromEntries(shown.map((control) => [control.name, control.value])),
      encoding,
    };
    await sagemaker(
      "CreateTrainingJob",
      request(name.value, uri, model.value.trim() || model.placeholder, settings),
    );
    location.hash = route("jobs", "training", name.value);
  };
  const element = form(
    "Train",
    "Starting…",
    train,
    row(
      field(
        "Model: a Hugging Face id, tabbert for an event log, or the s3:// address of a model",
        model,
        "wide",
      ),
    ),
    h(
      "datalist",
      { id: "models" },
      usualModels.map(([value, title]) => h("option", { value }, title)),
    ),
    row(ofText, label, ofTable),
    row(
      field("Job name", name, "wide"),
      field("Epochs", number("epochs", { min: 1 })),
      field("Learning rate", number("learning_rate", { min: 0, step: "any" })),
    ),
  );
  return [table(columns, rows, "text"), section("Training", element)];
}

// A channel is a prefix, so train.csv brings train.csv.gz with it.
async function warningOfNamesakes(uri) {
  const [bucket, prefix] = parseUri(uri);
  const { entries } = await clary("Browse", { bucket, prefix });
  const others = entries.map((entry) => entry.key).filter((key) => key !== prefix);
  return (
    others.length > 0 &&
    failure(
      `The job would also be given ${others.slice(0, 5).join(", ")}, whose names start alike. To train on this file alone, upload it.`,
    )
  );
}

export function newJobPage(storedUri = "") {
  const rest = h(
    "div",
    null,
    note("CSV, TSV, JSON Lines or CoNLL, with a label for each row. A tenth is held out for validation."),
  );
  let latest = 0;
  const look = async () => {
    const turn = ++latest;
    const [address, name] = [uri.value.trim(), encoding.value];
    fill(rest);
    const sample = address && (await clary("Preview", { uri: address, encoding: name }));
    const warning = sample && (await warningOfNamesakes(address));
    if (sample && turn === latest) fill(rest, warning, trainingForm(address, name, sample));
  };
  const upload = async () => {
    const [file] = picker.files;
    if (!file) return;
    if (file.size > mostUploadBytes)
      throw new Error(`${file.name} is over 5 GiB. Copy it with the AWS CLI, and give its address.`);
    fill(rest, note(`Uploading ${file.name}…`));
    // Until it ends, another choice would be lost.
    picker.disabled = uri.disabled = true;
    try {
      uri.value = (await (await post("upload", { query: { name: file.name }, body: file })).json()).uri;
    } finally {
      picker.disabled = uri.disabled = false;
      picker.focus();
      fill(rest);
    }
    await look();
  };
  const picker = h("input", { type: "file", onchange: () => attempt(picker, upload) });
  const uri = h("input", {
    value: storedUri,
    placeholder: "s3://bucket/file.csv",
    onchange: () => attempt(uri, look),
  });
  const encoding = select(["UTF-8", "Shift_JIS", "EUC-KR", "GB18030", "windows-1252"], {
    onchange: () => attempt(encoding, look),
  });
  const data = section(
    "Data",
    row(
      field("Upload a file", picker),
      field("Or a stored one, from Storage", uri, "wide"),
      field("Encoding", encoding),
    ),
    rest,
  );
  if (storedUri) attempt(uri, look);
  return ["New job", data];
}
