#include "debug/capture_stream.h"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "base/machine.h"
#include "debug/capture.h"

namespace clary::debug {
namespace {

constexpr uint32_t max_head_bytes = 256 << 20;

bool read_exactly(void* place, size_t size) { return size == 0 || std::fread(place, 1, size, stdin) == size; }

void answer(const json::value& value) {
  const std::string line = to_json(value) + "\n";
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fflush(stdout);
}

std::string text(const json::value& value) { return std::string(value.as_string()); }

Microseconds time_of(const json::value& value) { return std::llround(value.to_number<double>()); }

template <class Number>
std::span<const Number> numbers_in(std::string_view payload) {
  return {reinterpret_cast<const Number*>(payload.begin()), payload.size() / sizeof(Number)};
}

void take_timing(Timeline& timeline, std::string_view operation, const json::object& message) {
  if (operation == "phase") {
    const auto* phase = std::ranges::find(phase_names, text(message.at("name")));
    if (phase != phase_names.end())
      timeline.add_phase(static_cast<Phase>(phase - phase_names.begin()), time_of(message.at("start")),
                         time_of(message.at("duration")));
  } else if (operation == "operators") {
    for (const json::value& run : message.at("runs").as_array())
      timeline.add_operator({text(run.at(0)), time_of(run.at(1)), run.at(2).to_number<double>(),
                             run.at(3).to_number<double>(), run.at(4).to_number<int>()});
  } else if (operation == "loader") {
    timeline.set_loader_workers(message.at("workers").to_number<int>());
  }
}

void take(Capture& capture, const json::object& message, std::string_view payload) {
  Recorder& recorder = capture.recorder;
  const std::string_view operation = message.at("op").as_string();
  if (operation == "step") {
    const bool times_operators =
        capture.begin_step(mode_named(message.at("mode").as_string()), time_of(message.at("time")));
    json::array roles;
    for (const Role role : recorder.wanted_roles())
      roles.emplace_back(role_names.at(static_cast<size_t>(role)));
    answer(json::object{{"roles", roles}, {"operators", times_operators}});
  } else if (operation == "wants") {
    json::array wanted;
    for (const json::value& tensor : message.at("tensors").as_array())
      wanted.emplace_back(recorder.wants(text(tensor.at(0)), role_named(tensor.at(1).as_string())));
    answer(wanted);
  } else if (operation == "tensor") {
    TensorView tensor{type_named(message.at("type").as_string()),
                      {},
                      payload,
                      static_cast<int>(json_member<int64_t>(message, "unit_axis").value_or(-1))};
    for (const json::value& extent : message.at("shape").as_array())
      tensor.shape.push_back(extent.as_int64());
    recorder.add_tensor(text(message.at("name")), role_named(message.at("role").as_string()), tensor);
  } else if (operation == "loss") {
    for (const double value : numbers_in<double>(payload))
      recorder.add_loss(text(message.at("name")), value, json_member<double>(message, "weight").value_or(1));
  } else if (operation == "classes") {
    const std::span<const int64_t> classes = numbers_in<int64_t>(payload);
    recorder.add_classes(classes.first(classes.size() / 2), classes.subspan(classes.size() / 2));
  } else if (operation == "rows") {
    recorder.add_rows(numbers_in<uint64_t>(payload));
  } else if (operation == "fact") {
    recorder.set_fact(text(message.at("name")), message.at("value"));
  } else if (capture.timeline) {
    take_timing(*capture.timeline, operation, message);
  }
}

}  // namespace

void serve_capture(const fs::path& settings_file) {
  // It ends when its script does, which may have more to say after either of the first two.
  for (const int signal : {SIGTERM, SIGINT, SIGPIPE}) std::signal(signal, SIG_IGN);
  const std::unique_ptr<Capture> capture = Capture::begin(read_settings(settings_file));
  if (!capture) return;
  const Recorder& recorder = capture->recorder;
  answer(json::object{{"classes", recorder.needs(&Needs::classes)},
                      {"rows", recorder.needs(&Needs::rows)},
                      {"facts", recorder.needs(&Needs::facts)},
                      {"timeline", capture->timeline.has_value()}});
  uint32_t head_size = 0;
  uint64_t payload_size = 0;
  std::string head;
  std::shared_ptr<std::byte> payload;
  for (size_t room = 0;
       read_exactly(&head_size, sizeof head_size) && read_exactly(&payload_size, sizeof payload_size);) {
    if (head_size > max_head_bytes) throw InputError("a message's head is over {} bytes", max_head_bytes);
    head.resize(head_size);
    if (payload_size > room) payload = map_huge_pages(room = std::max<size_t>(payload_size, 1 << 16));
    if (!read_exactly(head.data(), head_size) || !read_exactly(payload.get(), payload_size)) break;
    take(*capture, parse_json(head, "a message").as_object(),
         {reinterpret_cast<const char*>(payload.get()), payload_size});
  }
  capture->recorder.finish();
}

}  // namespace clary::debug
