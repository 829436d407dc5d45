#include "debug/profiler/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "html/escape.h"
#include "html/page.h"

namespace clary::debug::profiling {
namespace {

using html::escape;
using Status = Verdict::Status;
using Verdicts = std::vector<std::pair<std::string, Verdict>>;

int64_t count_of(const Verdicts& verdicts, Status status) {
  return std::ranges::count(verdicts, status, [](const auto& named) { return named.second.status; });
}

std::string issue_cards(const Verdicts& verdicts) {
  std::string cards;
  for (const auto& [name, verdict] : verdicts) {
    if (verdict.status != Status::issues_found) continue;
    cards += fmt::format(R"(<article class="card bad"><h3>{}</h3><p>{}</p>)", escape(name),
                         escape(verdict.details));
    if (!verdict.remedy.empty())
      cards += fmt::format("<p><b>What to try:</b> {}</p>", escape(verdict.remedy));
    cards += "</article>";
  }
  return cards;
}

// Rules that say the same share a row.
std::string verdict_list(const Verdicts& verdicts, Status status, std::string_view title,
                         std::string_view tone) {
  html::Facts rows;
  for (const auto& [name, verdict] : verdicts) {
    if (verdict.status != status) continue;
    const std::string details = verdict.details.empty() ? "Nothing found so far." : verdict.details;
    if (const auto same = std::ranges::find(rows, details, &html::Facts::value_type::second);
        same != rows.end())
      same->first += ", " + name;
    else
      rows.emplace_back(name, details);
  }
  if (rows.empty()) return "";
  for (auto& [names, details] : rows) {
    const int64_t count = std::ranges::count(names, ',') + 1;
    if (count > 1) details += fmt::format(" ({})", std::exchange(names, count_text(count, "rule")));
  }
  return fmt::format(R"(<details class="card {}" open><summary>{} ({})</summary>{}</details>)", tone, title,
                     count_of(verdicts, status), html::fact_list(rows));
}

std::string header(const RunSummary& run, const Verdicts& verdicts) {
  std::string badges;
  if (!run.has_ended) badges += html::badge("Still running: this is the job so far", "busy");
  if (const int64_t issues = count_of(verdicts, Status::issues_found); issues > 0)
    badges += html::badge(count_text(issues, "issue") + " found", "bad");
  else if (count_of(verdicts, Status::no_issues) > 0 || !run.has_ended)
    badges += html::badge(run.has_ended ? "No issues found" : "No issues yet", "good");
  else
    badges += html::badge("Nothing could be judged", "quiet");
  return fmt::format(R"(<header><p class="note">Training report</p><h1>{}</h1><p>{}</p></header>)",
                     escape(run.name), badges);
}

std::string facts_section(const RunSummary& run, const Profile& profile) {
  html::Facts facts = run.facts;
  if (profile.first_sample_time) {
    const auto start = static_cast<Milliseconds>(std::min(*profile.first_sample_time, 9e9) * 1000);
    facts.emplace_back("Profiled", fmt::format("{} from {}", duration_text(profile.sampled_seconds()),
                                               format_time(start, "%F %T UTC")));
    const auto gpus = std::ssize(profile.hosts.begin()->second.gpus);
    facts.emplace_back(
        "Resources",
        fmt::format("{} with {} and {}", count_text(std::ssize(profile.hosts), "host"),
                    count_text(profile.core_count(), "core"), gpus > 0 ? count_text(gpus, "GPU") : "no GPU"));
  }
  return facts.empty() ? "" : html::section("Job", html::card(html::fact_list(facts)));
}

}  // namespace

std::string render_report(const RunSummary& run, const Profile& profile, Verdicts verdicts) {
  verdicts.insert(verdicts.begin(), run.verdicts.begin(), run.verdicts.end());
  const std::string findings = issue_cards(verdicts) +
                               verdict_list(verdicts, Status::no_issues, "Passed", "good") +
                               verdict_list(verdicts, Status::in_progress, "Still being watched", "busy") +
                               verdict_list(verdicts, Status::not_judged, "Not judged", "quiet");
  return html::page("Training report: " + run.name,
                    header(run, verdicts) + html::section("Findings", findings) + loss_section(run) +
                        step_section(profile) + system_section(profile) + operator_section(profile) +
                        facts_section(run, profile));
}

}  // namespace clary::debug::profiling
