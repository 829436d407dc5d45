#include "debug/profiler/profile_reader.h"

#include <algorithm>
#include <fstream>
#include <set>

#include "base/error.h"

namespace clary::debug::profiling {
namespace {

constexpr size_t max_line_bytes = 4096;
constexpr int max_gpus = 32;

// A job can write here, so links and special files are passed over.
std::set<fs::path> entries_of(const fs::path& folder, fs::file_type type) {
  std::set<fs::path> entries;
  std::error_code error, ignored;
  if (fs::is_symlink(folder, ignored)) return entries;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (entry->symlink_status(ignored).type() == type) entries.insert(entry->path());
  }
  return entries;
}

double amount(const json::object& object, std::string_view key) {
  const double value = object.at(key).to_number<double>();
  if (!(value >= 0 && value < 1e17)) throw InputError("{} is out of range", key);
  return value;
}

std::string_view text(const json::object& object, std::string_view key) { return object.at(key).as_string(); }

}  // namespace

void LineFollower::read(const std::function<void(const std::string&, std::string_view)>& take) {
  for (const fs::path& hour : entries_of(folder_, fs::file_type::directory)) {
    const std::string hour_name = hour.filename();
    if (hour_name.size() != 10 || hour_name.find_first_not_of("0123456789") != std::string::npos) continue;
    if (positions_.size() == 2 && hour < positions_.begin()->first) continue;
    for (const fs::path& path : entries_of(hour, fs::file_type::regular)) {
      if (path.extension() != ".json") continue;
      uintmax_t& position = positions_[hour][path];
      std::error_code error;
      if (fs::file_size(path, error) <= position || error) continue;
      const std::string name = path.filename();
      std::ifstream file(path, std::ios::binary);
      file.seekg(static_cast<std::streamoff>(position));
      std::array<char, max_line_bytes> line{};
      // A file with a longer line is not one of these, and is read no further.
      while (file.getline(line.data(), line.size()).good()) {
        position += file.gcount();
        try {
          take(name, {line.data(), static_cast<size_t>(file.gcount() - 1)});
        } catch (const std::exception&) {
          continue;
        }
      }
    }
    if (positions_.size() > 2) positions_.erase(positions_.begin());
  }
}

ProfileReader::ProfileReader(const fs::path& system_folder, const fs::path& framework_folder,
                             Listener listener)
    : samples_(system_folder / samples_folder),
      traces_(framework_folder / traces_folder),
      listener_(std::move(listener)) {}

void ProfileReader::read() {
  std::error_code ignored;
  profile_.expects_steps = fs::exists(traces_.folder(), ignored);
  traces_.read([this](const std::string& file, std::string_view line) { read_event(file, line); });
  samples_.read([this](const std::string&, std::string_view line) { read_metric(line); });
}

void ProfileReader::read_metric(std::string_view line) {
  const json::value parsed = parse_json(line, "a sample");
  const json::object& metric = parsed.as_object();
  const std::string_view name = text(metric, "Name");
  const double value = amount(metric, "Value");
  if (const double time = amount(metric, "Timestamp"); time != sample_.time) sample_ = {.time = time};

  if (text(metric, "Type") == "gpu") {
    const int index = std::stoi(std::string(name.substr(3)));
    if (index < 0 || index >= max_gpus) return;
    sample_.gpus.resize(std::max<size_t>(sample_.gpus.size(), index + 1));
    GpuUse& gpu = sample_.gpus[index];
    (text(metric, "Dimension") == gpu_use_dimension ? gpu.busy : gpu.memory) = value;
    return;
  }
  const auto index = std::ranges::find(metric_labels, name, &MetricLabel::name) - metric_labels.begin();
  sample_.values.at(index) = value;
  if (index + 1 < metric_count) return;
  const Sample sample = std::exchange(sample_, {});
  const std::string host(text(metric, "NodeId").substr(0, 64));
  if (profile_.add(host, sample)) listener_.on_sample(host, sample);
}

void ProfileReader::read_event(const std::string& file, std::string_view line) {
  // A step's event has the totals of its phases.
  if (!line.starts_with('{') || line.starts_with(R"({"cat":"phase")")) return;
  const json::value parsed = parse_json(line.substr(0, line.rfind('}') + 1), "an event");
  const json::object& event = parsed.as_object();
  if (text(event, "ph") == "M") {
    if (event.at("pid") != 0) return;
    origin_ = amount(event.at("args").as_object(), "start_time_since_epoch_in_micros") / 1e6;
    origin_file_ = file;
    profile_.first_step_time = std::min(origin_, profile_.first_step_time.value_or(origin_));
    return;
  }
  const std::string_view category = text(event, "cat");
  if (category == "start" || file != origin_file_) return;
  const json::object& details = event.at("args").as_object();
  if (category == "operator") {
    profile_.add(OperatorTotal{std::string(text(event, "name")),
                               text(details, "device") == "GPU" ? "GPU" : "CPU", 1,
                               amount(details, "total") / 1e6, amount(details, "own") / 1e6});
  } else if (category == "step" && file.ends_with(step_trace_suffix)) {
    Step step{.mode = mode_named(text(event, "name")),
              .number = std::stoll(std::string(text(details, "step_num"))),
              .start = origin_ + event.at("ts").to_number<double>() / 1e6,
              .duration = amount(event, "dur") / 1e6,
              .loader_workers = details.at("loader_workers").to_number<int>(),
              .has_operators = details.at("operators").as_bool()};
    for (size_t phase = 0; phase < phase_names.size(); ++phase)
      step.phases.at(phase) = amount(details, phase_names.at(phase)) / 1e6;
    profile_.add(step);
    listener_.on_step(step);
  }
}

}  // namespace clary::debug::profiling
