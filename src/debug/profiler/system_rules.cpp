#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "debug/profiler/profiler_rule.h"

namespace clary::debug::profiling {
namespace {

using Samples = std::vector<Sample>;

constexpr size_t min_samples = 10;
constexpr double min_seconds = 4;
constexpr size_t max_window = 100'000;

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

// Judges each host's samples a window at a time, after the first `patience`.
class WindowRule : public ProfilerRule {
 public:
  // Without a `usual_window`, a window lasts for the scan interval.
  WindowRule(RuleSettings& settings, size_t gpus_needed, double usual_window = 0)
      : window_(usual_window > 0 ? static_cast<size_t>(settings.number("window", usual_window, 1, max_window))
                                 : 0),
        patience_(static_cast<int64_t>(settings.number("patience", 1000))),
        scan_seconds_(settings.scan_seconds()),
        gpus_needed_(gpus_needed) {}

  void add(const Profile& profile, const std::string& host, const Sample& sample) override {
    if (sample.gpus.size() < gpus_needed_ ||
        profile.hosts.at(host).metrics[cores].values.count() <= patience_)
      return;
    // Idling before the first step is MaxInitializationTime's to judge.
    if (profile.first_step_time ? sample.time < *profile.first_step_time : profile.expects_steps) return;
    Samples& samples = windows_[host];
    samples.push_back(sample);
    const bool is_full = window_ > 0 ? samples.size() == window_
                                     : samples.size() >= min_samples && span_of(samples) >= scan_seconds_;
    if (is_full || samples.size() == max_window) judge_window(profile, host, std::exchange(samples, {}));
  }

 protected:
  virtual Verdict check(const std::string& host, const Samples& samples) = 0;

  size_t window_;

 private:
  static double span_of(const Samples& samples) { return samples.back().time - samples.front().time; }

  void judge_window(const Profile& profile, const std::string& host, const Samples& samples) {
    datapoints += std::ssize(samples);
    latest_ = check(host, samples);
    latest_->details =
        fmt::format("From {} to {} into the job{}, {}",
                    duration_text(std::max(samples.front().time - *profile.first_sample_time, 0.0)),
                    duration_text(std::max(samples.back().time - *profile.first_sample_time, 0.0)),
                    profile.hosts.size() > 1 ? " on " + host : "", latest_->details);
    record(profile, *latest_);
  }

  // Those taken while it trained or, if that is unknown, all but the first fifth.
  static Samples steady_samples(const Profile& profile, const HostProfile& host) {
    const bool has_steps = profile.step_count > 0;
    const double start =
        has_steps ? *profile.first_step_time : *profile.first_sample_time + profile.sampled_seconds() / 5;
    Samples samples;
    for (const Sample& sample : host.latest) {
      if (sample.time > start && (!has_steps || sample.time <= profile.last_step_end))
        samples.push_back(sample);
    }
    return samples;
  }

  Verdict judge(const Profile& profile, bool has_ended) override {
    if (!has_ended) return {};
    if (latest_) return *latest_;
    if (profile.hosts.empty()) return not_judged(no_samples);
    size_t gpus = 0, most_samples = 0;
    for (const auto& [host_name, host] : profile.hosts) {
      const Samples samples = steady_samples(profile, host);
      gpus = std::max(gpus, host.gpus.size());
      most_samples = std::max(most_samples, samples.size());
      if (host.gpus.size() >= gpus_needed_ && samples.size() >= min_samples &&
          span_of(samples) >= min_seconds)
        judge_window(profile, host_name, samples);
    }
    if (gpus < gpus_needed_)
      return not_judged(gpus == 0 ? "It does not apply, as no GPU was found."
                                  : "It does not apply to a single GPU.");
    return latest_.value_or(not_judged(
        fmt::format("The job was too short: it trained for {}, and {} over at least {} s are needed.",
                    count_text(static_cast<int64_t>(most_samples), "sample"), min_samples, min_seconds)));
  }

  int64_t patience_;
  double scan_seconds_;
  size_t gpus_needed_;
  std::map<std::string, Samples> windows_;
  std::optional<Verdict> latest_;
};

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
