import { chart, charts, linesOf } from "./charts.js";
import { badge, button, empty, failure, link, live, paged, route, row, section, table } from "./elements.js";
import { brief, dateOf } from "./formats.js";
import { logViewer } from "./logs.js";
import { clary, post, sagemaker } from "./server.js";
import { trialBox } from "./trial.js";

export function endpointsPage() {
  const load = async (NextToken) => {
    const page = await sagemaker("ListEndpoints", { MaxResults: 50, NextToken });
    return { items: page.Endpoints, next: page.NextToken };
  };
  const cellsOf = ({ EndpointName: name, EndpointStatus: status, CreationTime: created }) => [
    link(name, "endpoints", name),
    badge(status),
    dateOf(created),
  ];
  const render = ({ items }) => {
    if (items.length > 0) return table(["Name", "Status", "Created"], items.map(cellsOf));
    return empty("No endpoints yet. Open ", link("a completed job", "jobs"), " and press Deploy.");
  };
  return ["Endpoints", paged(load, render)];
}

function health(endpoint) {
  const name = endpoint.EndpointName;
  const remove = async () => {
    if (!confirm(`Delete ${name}? Requests to it will fail.`)) return;
    await post("delete-endpoint", { query: { name } });
    location.hash = route("endpoints");
  };
  const variants = (endpoint.ProductionVariants ?? []).map((variant) => [
    variant.VariantName,
    variant.ClaryModelName,
    variant.CurrentWeight,
    `${variant.CurrentInstanceCount} of ${variant.DesiredInstanceCount}`,
  ]);
  return [
    row(badge(endpoint.EndpointStatus), button("Delete", remove, { busyTitle: "Deleting…" })),
    endpoint.FailureReason && failure(endpoint.FailureReason),
    variants.length > 0 && table(["Variant", "Model", "Weight", "Healthy instances"], variants),
  ];
}

function traffic({ total, periods, period_seconds: seconds }) {
  if (total.requests === 0)
    return empty("No requests in the last hour, or since the server started. Try one above.");
  const byAge = new Map(periods.map((period) => [period.age, period]));
  const oldest = Math.max(periods[0].age + 1, 6);
  const rates = Array.from({ length: oldest + 1 }, (_, index) => {
    const { requests = 0, failures = 0, seconds: length = seconds } = byAge.get(oldest - index) ?? {};
    return { age: oldest - index, all: requests / length, failed: failures / length };
  });
  const timeOf = (point) => -point.age * seconds;
  const percentiles = ["p50", "p90", "p99"];
  const figures = [
    total.requests.toLocaleString(),
    total.failures.toLocaleString(),
    ...percentiles.map((key) => `${brief(Number(total[key].toPrecision(2)))} ms`),
  ];
  return [
    table(["Requests", "Errors", ...percentiles], [figures], "text"),
    charts([
      chart(
        "Requests a second",
        "Seconds from now",
        linesOf(rates, timeOf, [
          ["all", "all"],
          ["errors", "failed"],
        ]),
        true,
      ),
      chart(
        "Latency, ms",
        "Seconds from now",
        linesOf(
          periods,
          timeOf,
          percentiles.map((key) => [key, key]),
        ),
        true,
      ),
    ]),
  ];
}

export function endpointPage(name) {
  const describe = () => sagemaker("DescribeEndpoint", { EndpointName: name });
  const details = () => [
    live(describe, health),
    section("Try it", trialBox(name)),
    section(
      "The last hour",
      live(() => clary("Traffic", { endpoint: name }), traffic),
    ),
    section("Log", logViewer(`/aws/sagemaker/Endpoints/${name}`)),
  ];
  return [name, live(describe, details, { goesOn: () => false })];
}
