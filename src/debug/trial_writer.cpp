#include "debug/trial_writer.h"

#include <unistd.h>

#include <cstring>

#include "base/error.h"
#include "base/time.h"
#include "base/unicode.h"
#include "debug/event_file.h"

namespace clary::debug {
namespace {

// Outside the folders that readers list.
constexpr const char* partial_events = ".events.partial";
constexpr const char* partial_json = ".json.partial";

void move_into_place(const fs::path& from, const fs::path& to) {
  fs::create_directories(to.parent_path());
  fs::rename(from, to);
}

}  // namespace

fs::path summary_file(const fs::path& trial, int64_t number) {
  return trial / fmt::format("summaries/{:09}.json", number);
}

TrialWriter::TrialWriter(fs::path folder, fs::path tensorboard,
                         std::map<std::string, std::vector<std::string>> patterns)
    : folder_(std::move(folder)), tensorboard_(std::move(tensorboard)), patterns_(std::move(patterns)) {
  fs::create_directories(folder_);
  for (; fs::exists(summary_file(folder_, summaries_)); ++summaries_) {
    const Step step = parse_step(read_json_object(summary_file(folder_, summaries_)));
    next_step_ = step.global + 1;
    next_mode_steps_.at(static_cast<size_t>(step.mode)) = step.mode_step + 1;
  }
  if (summaries_ == 0) return;
  const json::object earlier = read_json_object(folder_ / collections_file_name);
  for (const auto& [collection, entry] : earlier.at("collections").as_object()) {
    for (const json::value& name : entry.at("tensor_names").as_array())
      members_[collection].emplace(name.as_string());
  }
}

void TrialWriter::enrol(const std::string& name, const std::vector<std::string>& collections) {
  for (const std::string& collection : collections)
    has_new_members_ |= members_[collection].insert(name).second;
}

void TrialWriter::add_tensor(const Step& step, const std::string& name, const TensorView& tensor) {
  if (!events_.is_open()) events_.open(folder_ / partial_events, std::ios::binary);
  const int64_t start = events_.tellp();
  write_tensor_record(events_, step.global, name, tensor);
  index_.emplace_back(json::object{
      {"tensorname", name}, {"start_idx", start}, {"length", static_cast<int64_t>(events_.tellp()) - start}});
}

void TrialWriter::add_scalar(Mode mode, int64_t training_step, const std::string& name, double value) {
  std::ofstream& file = scalars_[mode];
  if (!file.is_open()) {
    const fs::path run = tensorboard_ / fold_case(name_of(mode));
    fs::create_directories(run);
    file.open(run / fmt::format("events.out.tfevents.{}.clary.{}", now_in_milliseconds() / 1000, getpid()),
              std::ios::binary);
    write_version_record(file);
  }
  write_scalar_record(file, training_step, name, value);
  file.flush();
}

void TrialWriter::publish(const fs::path& name, const json::value& contents) const {
  write_scratch_file(folder_ / partial_json, to_json(contents));
  move_into_place(folder_ / partial_json, folder_ / name);
}

void TrialWriter::publish_collections() {
  json::object collections;
  for (const auto& [name, patterns] : patterns_) {
    collections[name] =
        json::object{{"name", name},
                     {"include_regex", json::array(patterns.begin(), patterns.end())},
                     {"tensor_names", json::array(members_[name].begin(), members_[name].end())}};
  }
  publish(collections_file_name,
          json::object{{"collections", collections}, {"_meta", json::object{{"num_workers", 1}}}});
}

void TrialWriter::commit(const Step& step) {
  if (std::exchange(has_new_members_, false)) publish_collections();
  if (events_.is_open()) {
    events_.close();
    if (!events_) {
      const int cause = errno;
      // The space is better left to the training run.
      fs::remove(folder_ / partial_events);
      throw Error("cannot write to {}: {}", folder_.string(), std::strerror(cause));
    }
    const std::string events = fmt::format("events/{0:012}/{0:012}_worker_0.tfevents", step.global);
    move_into_place(folder_ / partial_events, folder_ / events);
    publish(fmt::format("index/{:09}/{:012}_worker_0.json", step.global / 1000, step.global),
            json::object{{"meta", json::object{{"mode", name_of(step.mode)},
                                               {"mode_step", step.mode_step},
                                               {"event_file_name", events}}},
                         {"tensor_payload", std::exchange(index_, {})}});
  }
  publish(summary_file("", summaries_++), stored_form(step));
}

}  // namespace clary::debug
