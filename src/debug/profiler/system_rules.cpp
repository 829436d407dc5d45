#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "debug/profiler/window_rule.h"

namespace clary::debug::profiling {
namespace {

template <class Value>
std::vector<double> values_of(const Samples& samples, Value value) {
  std::vector<double> values(samples.size());
  std::ranges::transform(samples, values.begin(), value);
  return values;
}

auto metric(Metric which) {
  return [which](const Sample& sample) { return sample.values.at(which); };
}

auto gpu(size_t index, double GpuUse::* part = &GpuUse::busy) {
  return [=](const Sample& sample) { return index < sample.gpus.size() ? sample.gpus[index].*part : 0; };
}

auto top_gpu(double GpuUse::* part = &GpuUse::busy) {
  return [=](const Sample& sample) {
    return sample.gpus.empty() ? 0 : std::ranges::max(sample.gpus, {}, part).*part;
  };
}

template <class Value>
double mean(const Samples& samples, Value value) {
  const std::vector<double> values = values_of(samples, value);
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

template <class Value>
double p95(const Samples& samples, Value value) {
  return quantile(values_of(samples, value), 0.95);
}

Verdict issue_if(bool is_issue, std::string details, const char* remedy) {
  return is_issue ? issue(std::move(details), remedy) : passed(std::move(details));
}

class BatchSize : public WindowRule {
 public:
  explicit BatchSize(RuleSettings& settings)
      : WindowRule(settings, 0, 500),
        cpu_(settings.percent("cpu_threshold_p95", 70)),
        gpu_(settings.percent("gpu_threshold_p95", 70)),
        memory_(settings.percent("gpu_memory_threshold_p95", 70)) {}

 private:
  Verdict check(const std::string&, const Samples& samples) override {
    const double cpu = p95(samples, metric(cpu_percent));
    if (samples.back().gpus.empty()) {
      const auto count = static_cast<int64_t>(samples.back().values[cores]);
      // Frameworks rightly run one thread on each pair of hyperthreads.
      const double expected = cpu_ / std::max(samples.back().values[threads_per_core], 1.0);
      return issue_if(
          cpu < expected,
          fmt::format("{}the job used {:.0f}% of its {} on average, and {:.0f}% at the 95th percentile "
                      "(at least {}% is expected).",
                      cpu < expected ? "cores stood idle: " : "", mean(samples, metric(cpu_percent)),
                      count_text(count, "core"), cpu, expected),
          "Mend any wait for data or storage first. Then use a larger batch or more threads "
          "(torch.set_num_threads, OMP_NUM_THREADS), check that other programs are not taking the "
          "cores, or give the job fewer.");
    }
    const double busy = p95(samples, top_gpu());
    const double memory = p95(samples, top_gpu(&GpuUse::memory));
    return issue_if(
        cpu < cpu_ && busy < gpu_ && memory < memory_,
        fmt::format("the 95th percentile of use was {:.0f}% for the CPU, {:.0f}% for the GPU and {:.0f}% "
                    "for its memory (thresholds: {}%, {}% and {}%).",
                    cpu, busy, memory, cpu_, gpu_, memory_),
        "Use a larger batch, or a smaller machine.");
  }

  double cpu_, gpu_, memory_;
};

class CpuBottleneck : public WindowRule {
 public:
  explicit CpuBottleneck(RuleSettings& settings)
      : WindowRule(settings, 1),
        limit_(settings.percent("threshold", 50)),
        cpu_(settings.percent("cpu_threshold", 90)),
        gpu_(settings.percent("gpu_threshold", 10)) {}

 private:
  Verdict check(const std::string&, const Samples& samples) override {
    const double share = mean(samples, [&](const Sample& sample) {
      return sample.values[cpu_percent] > cpu_ && top_gpu()(sample) < gpu_ ? 100 : 0;
    });
    return issue_if(
        share > limit_,
        fmt::format("the CPU was over {}% busy with the GPU under {}% for {:.0f}% of the time (the limit "
                    "is {}%).",
                    cpu_, gpu_, share, limit_),
        "Check that the model is on the GPU. Prepare the data before training or on the GPU, or give "
        "the job more cores.");
  }

  double limit_, cpu_, gpu_;
};

class IoBottleneck : public WindowRule {
 public:
  explicit IoBottleneck(RuleSettings& settings)
      : WindowRule(settings, 0),
        limit_(settings.percent("threshold", 50)),
        io_(settings.percent("io_threshold", 50)),
        gpu_(settings.percent("gpu_threshold", 10)) {}

 private:
  Verdict check(const std::string&, const Samples& samples) override {
    const double share = mean(samples, [&](const Sample& sample) {
      const bool is_idle = sample.gpus.empty() ? sample.values[cpu_percent] < 50 : top_gpu()(sample) < gpu_;
      return sample.values[io_wait] > io_ && is_idle ? 100 : 0;
    });
    return issue_if(
        share > limit_,
        fmt::format("the job was held up by storage for {:.0f}% of the time (the limit is {}%), reading "
                    "{}/s and writing {}/s.",
                    share, limit_, bytes_text(mean(samples, metric(read_rate))),
                    bytes_text(mean(samples, metric(write_rate)))),
        "Keep the data in memory or on a local SSD, pack small files into a few large ones, and save "
        "checkpoints less often.");
  }

  double limit_, io_, gpu_;
};

class LowGpuUtilization : public WindowRule {
 public:
  explicit LowGpuUtilization(RuleSettings& settings)
      : WindowRule(settings, 1, 500),
        high_(settings.percent("threshold_p95", 70)),
        low_(settings.percent("threshold_p5", 10)) {}

 private:
  Verdict check(const std::string&, const Samples& samples) override {
    for (size_t index = 0; index < samples.back().gpus.size(); ++index) {
      const double high = p95(samples, gpu(index));
      const double low = quantile(values_of(samples, gpu(index)), 0.05);
      if (high >= high_ && low >= low_) continue;
      return issue(
          fmt::format("GPU {} was {:.0f}% busy at the 5th percentile and {:.0f}% at the 95th (at least {}% "
                      "and {}% are expected).",
                      index, low, high, low_, high_),
          high < high_ ? "Use a larger batch, or fewer or smaller GPUs."
                       : "The GPU keeps stopping. Add loader workers, and avoid calls that wait for it, "
                         "such as .item(), in every step.");
    }
    return passed(fmt::format("every GPU was at least {}% busy at the 5th percentile and {}% at the 95th.",
                              low_, high_));
  }

  double high_, low_;
};

// Against the first window and not the one before, so that a slow leak adds up.
class GpuMemoryIncrease : public WindowRule {
 public:
  explicit GpuMemoryIncrease(RuleSettings& settings)
      : WindowRule(settings, 1, 10), limit_(settings.number("increase", 5)) {}

 private:
  Verdict check(const std::string& host, const Samples& samples) override {
    const auto part =
        static_cast<ptrdiff_t>(samples.size() == window_ ? window_ : std::min(window_, samples.size() / 2));
    const Samples& first = first_.try_emplace(host, samples.begin(), samples.begin() + part).first->second;
    for (size_t index = 0; index < samples.back().gpus.size(); ++index) {
      const double before = mean(first, gpu(index, &GpuUse::memory));
      const double after = mean({samples.end() - part, samples.end()}, gpu(index, &GpuUse::memory));
      if (after - before <= limit_) continue;
      return issue(
          fmt::format("the memory in use on GPU {} reached {:.0f}%, up from {:.0f}% (the limit is a rise of "
                      "{} points).",
                      index, after, before, limit_),
          "Look for tensors that are kept from step to step, such as a loss summed without .detach().");
    }
    return passed(fmt::format("no GPU's memory had grown by more than {} points.", limit_));
  }

  double limit_;
  std::map<std::string, Samples> first_;
};

class LoadBalancing : public WindowRule {
 public:
  explicit LoadBalancing(RuleSettings& settings)
      : WindowRule(settings, 2), limit_(settings.percent("threshold", 0.5)) {}

 private:
  Verdict check(const std::string&, const Samples& samples) override {
    std::vector<double> loads(std::max<size_t>(samples.back().gpus.size(), 1));
    for (size_t index = 0; index < loads.size(); ++index) loads[index] = mean(samples, gpu(index));
    const auto [least, most] = std::ranges::minmax_element(loads);
    // Between GPUs that are all but idle, a ratio is noise.
    return issue_if(*most >= 10 && *most - *least > limit_ * *most,
                    fmt::format("GPU {} was {:.0f}% busy on average and GPU {} was {:.0f}% busy.",
                                most - loads.begin(), *most, least - loads.begin(), *least),
                    "Give every GPU an equal part of each batch, for example with DistributedDataParallel.");
  }

  double limit_;
};

class OverallSystemUsage : public ProfilerRule {
 public:
  explicit OverallSystemUsage(RuleSettings& settings) { settings.scan_seconds(); }

  void add(const Profile&, const std::string&, const Sample&) override { ++datapoints; }

 private:
  Verdict judge(const Profile& profile, bool) override {
    if (profile.hosts.empty()) return not_judged(no_samples);
    std::string details;
    for (const auto& [host_name, host] : profile.hosts) {
      details += fmt::format(
          "{}{} used {:.0f}% of its {} on average, and at most {} of memory.", details.empty() ? "" : " ",
          profile.hosts.size() > 1 ? host_name : "The job", host.metrics[cpu_percent].values.mean(),
          count_text(profile.core_count(), "core"), bytes_text(host.metrics[memory_bytes].values.max()));
    }
    return passed(details);
  }
};

}  // namespace

RuleMakers system_rules() {
  return {{"BatchSize", make_rule<BatchSize>},
          {"CPUBottleneck", make_rule<CpuBottleneck>},
          {"GPUMemoryIncrease", make_rule<GpuMemoryIncrease>},
          {"IOBottleneck", make_rule<IoBottleneck>},
          {"LoadBalancing", make_rule<LoadBalancing>},
          {"LowGPUUtilization", make_rule<LowGpuUtilization>},
          {"OverallSystemUsage", make_rule<OverallSystemUsage>}};
}

}  // namespace clary::debug::profiling
