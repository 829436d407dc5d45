#include "debug/settings.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace clary::debug {
namespace {

constexpr int64_t settings_version = 1;
constexpr std::array<std::string_view, 4> status_names{"InProgress", "NoIssuesFound", "IssuesFound",
                                                       "NotJudged"};
constexpr std::array paths{std::pair("tensors", &Settings::tensors),
                           std::pair("tensorboard", &Settings::tensorboard),
                           std::pair("traces", &Settings::traces), std::pair("samples", &Settings::samples)};

std::string text(const json::value& value) { return std::string(value.as_string()); }

}  // namespace

std::map<std::string, std::string> text_map_of(const json::value* value) {
  std::map<std::string, std::string> texts;
  if (value == nullptr || value->is_null()) return texts;
  if (!value->is_object()) throw InputError("parameters must be a map of strings");
  for (const auto& member : value->get_object())
    texts[member.key()] = json_member<std::string>(value->get_object(), member.key()).value_or("");
  return texts;
}

void write_settings(const Settings& settings, const fs::path& file) {
  json::array rules;
  for (const RuleConfig& rule : settings.rules) {
    json::object parameters;
    for (const auto& [name, value] : rule.parameters) parameters[name] = value;
    rules.emplace_back(json::array{rule.name, rule.rule, parameters});
  }
  json::array hosts;
  for (const SampledHost& host : settings.hosts)
    hosts.emplace_back(json::array{host.name, host.root, host.cores});
  json::array reports;
  for (const fs::path& report : settings.reports) reports.emplace_back(report.string());
  json::object facts;
  for (const auto& [title, value] : settings.facts) facts[title] = value;
  json::object stored{
      {"version", settings_version}, {"hook", settings.hook}, {"rules", rules}, {"hosts", hosts},
      {"reports", reports},          {"name", settings.name}, {"facts", facts}};
  if (settings.profiler) stored["profiler"] = *settings.profiler;
  for (const auto& [key, path] : paths) stored[key] = (settings.*path).string();
  write_scratch_file(file, to_json(stored));
}

Settings read_settings(const fs::path& file) {
  const json::object stored = read_json_object(file);
  if (json_member<int64_t>(stored, "version") != settings_version)
    throw InputError("{} is not at format version {}", file.string(), settings_version);
  Settings settings{.hook = stored.at("hook").as_object(), .name = text(stored.at("name"))};
  for (const json::value& rule : stored.at("rules").as_array())
    settings.rules.push_back({text(rule.at(0)), text(rule.at(1)), text_map_of(&rule.at(2))});
  for (const json::value& host : stored.at("hosts").as_array())
    settings.hosts.push_back({text(host.at(0)), host.at(1).to_number<pid_t>(), host.at(2).to_number<int>()});
  for (const json::value& report : stored.at("reports").as_array())
    settings.reports.emplace_back(text(report));
  for (const auto& [title, value] : stored.at("facts").as_object())
    settings.facts.emplace_back(title, text(value));
  if (stored.contains("profiler")) settings.profiler = stored.at("profiler").as_object();
  for (const auto& [key, path] : paths) settings.*path = text(stored.at(key));
  return settings;
}

json::object stored_form(const Verdict& verdict) {
  return {{"status", status_names.at(static_cast<size_t>(verdict.status))},
          {"details", verdict.details},
          {"remedy", verdict.remedy},
          {"step", verdict.step}};
}

Verdict parse_verdict(const json::value& stored) {
  const auto* status = std::ranges::find(status_names, text(stored.at("status")));
  return {status == status_names.end() ? Verdict::Status::not_judged
                                       : static_cast<Verdict::Status>(status - status_names.begin()),
          text(stored.at("details")), text(stored.at("remedy")), stored.at("step").as_int64()};
}

}  // namespace clary::debug
