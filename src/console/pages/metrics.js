import { chart, charts } from "./charts.js";
import { cloudwatch } from "./server.js";

const mostPoints = 500;

// By name, each of a described training job's metrics against the seconds since its start.
export async function metricsOf(job) {
  const start = Math.floor(job.TrainingStartTime);
  const entries = job.FinalMetricDataList.map(async ({ MetricName, Timestamp }) => {
    const { Datapoints } = await cloudwatch("GetMetricStatistics", {
      Namespace: "/aws/sagemaker/TrainingJobs",
      Dimensions: [{ Name: "TrainingJobName", Value: job.TrainingJobName }],
      MetricName,
      StartTime: start,
      EndTime: Timestamp + 1,
      Period: Math.max(1, Math.ceil((Timestamp - start) / mostPoints)),
      Statistics: ["Average"],
    });
    const x = Datapoints.map((point) => Math.max(0, point.Timestamp - start));
    return [MetricName, { name: job.TrainingJobName, x, y: Datapoints.map((point) => point.Average) }];
  });
  return Promise.all(entries);
}

// A chart for each metric, with a line for each job that has it.
export function metricCharts(metricsByJob) {
  const lines = new Map();
  metricsByJob.forEach((metrics, index) => {
    for (const [name, line] of metrics)
      lines.set(name, [...(lines.get(name) ?? []), { ...line, color: index }]);
  });
  return charts(
    [...lines].map(([name, ofJobs]) =>
      chart(name, "Seconds", metricsByJob.length > 1 ? ofJobs : [{ ...ofJobs[0], name }]),
    ),
  );
}
