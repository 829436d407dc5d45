#include "platform/jobs/job_store.h"

#include <array>

#include "base/unicode.h"
#include "platform/data_folder.h"
#include "platform/service_error.h"

namespace clary::platform {
namespace {

constexpr size_t max_tags = 50;
constexpr int max_reason_length = 1024;

constexpr std::string_view summary_columns = R"(id, name, status,
  (SELECT status FROM job_transitions WHERE job = jobs.id ORDER BY job_transitions.id DESC LIMIT 1),
  claimed, created, modified, started, ended)";

JobSummary summary_of(const Rows& row) {
  return {row.integer(0),           std::string(row.text(1)), std::string(row.text(2)),
          std::string(row.text(3)), row.integer(4) != 0,      row.integer(5),
          row.integer(6),           row.integer(7),           row.integer(8)};
}

std::vector<JobSummary> summaries_of(Rows rows) {
  std::vector<JobSummary> jobs;
  while (rows.next()) jobs.push_back(summary_of(rows));
  return jobs;
}

}  // namespace

std::string job_arn(std::string_view name) {
  return fmt::format("arn:aws:sagemaker:{}:{}:training-job/{}", region, account_id, name);
}

int64_t JobStore::create(const std::string& name, const json::object& request, const Tags& tags) {
  const Keys keys = random_keys();
  Transaction transaction(database_);
  if (database_.execute(R"(INSERT INTO jobs (name, request, status, access_key, secret_key, created, modified)
                           VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6) ON CONFLICT (name) DO NOTHING)",
                        name, to_json(request), status::in_progress, keys.access_key, keys.secret_key,
                        now_in_milliseconds()) == 0) {
    throw ServiceError(400, "ResourceInUse",
                       "Training job names must be unique, and one with this name already exists ({})",
                       job_arn(name));
  }
  const int64_t id = get(name).id;
  add_transition(id, "Pending", "Waiting for free cores and memory");
  put_tags(job_arn(name), tags);
  transaction.commit();
  return id;
}

Job JobStore::get(const std::string& name) {
  static const std::string sql = fmt::format(
      "SELECT {}, request, failure_reason, environment, access_key, secret_key FROM jobs WHERE name = ?1",
      summary_columns);
  Rows rows = database_.query(sql, name);
  if (!rows.next())
    throw ServiceError(400, "ValidationException",
                       "Requested resource not found: there is no training job {}", name);
  return {summary_of(rows),
          std::move(parse_json(rows.text(9), "a stored job").as_object()),
          std::string(rows.text(10)),
          std::string(rows.text(11)),
          {std::string(rows.text(12)), std::string(rows.text(13))}};
}

std::vector<Transition> JobStore::transitions(int64_t id) {
  std::vector<Transition> transitions;
  for (Rows rows = database_.query(
           "SELECT status, message, time FROM job_transitions WHERE job = ?1 ORDER BY id", id);
       rows.next();) {
    transitions.push_back({std::string(rows.text(0)), std::string(rows.text(1)), rows.integer(2)});
  }
  return transitions;
}

std::map<std::string, MetricValue> JobStore::final_metrics(int64_t id) {
  std::map<std::string, MetricValue> values;
  for (Rows rows = database_.query("SELECT name, value, time FROM job_metrics WHERE job = ?1", id);
       rows.next();) {
    values[std::string(rows.text(0))] = {rows.real(1), rows.integer(2)};
  }
  return values;
}

// Each order has an index, and a page starts from the last one's key, so no page reads the whole table.
std::vector<JobSummary> JobStore::list(const JobQuery& query) {
  struct Ordering {
    std::string_view columns;
    std::string_view last_values;
    std::string_view sort;
  };
  constexpr std::array<Ordering, 3> orderings{{{"created, name", "?7, ?8", "created {0}, name {0}"},
                                               {"name", "?8", "name {0}"},
                                               {"status, name", "?9, ?8", "status {0}, name {0}"}}};
  const Ordering& ordering = orderings.at(static_cast<size_t>(query.order));
  const std::string sql = fmt::format(
      R"(SELECT {} FROM jobs WHERE {} AND instr(lower(name), lower(?2)) AND {} AND +modified > ?5 AND +modified < ?6 AND {}
         ORDER BY {} LIMIT ?10)",
      summary_columns, query.status.empty() ? "1" : "status = ?1",
      query.order == JobQuery::Order::creation && !query.after ? "created > ?3 AND created < ?4"
                                                               : "+created > ?3 AND +created < ?4",
      query.after
          ? fmt::format("({}) {} ({})", ordering.columns, query.descending ? '<' : '>', ordering.last_values)
          : "1",
      fmt::format(fmt::runtime(ordering.sort), query.descending ? "DESC" : "ASC"));
  const JobSummary last = query.after.value_or(JobSummary{});
  return summaries_of(database_.query(sql, query.status, query.name_contains, query.created_after,
                                      query.created_before, query.modified_after, query.modified_before,
                                      last.created, last.name, last.status, query.limit));
}

std::vector<JobSummary> JobStore::active() {
  static const std::string sql =
      fmt::format("SELECT {} FROM jobs WHERE status IN (?1, ?2) ORDER BY +id", summary_columns);
  return summaries_of(database_.query(sql, status::in_progress, status::stopping));
}

std::optional<std::string> JobStore::secret_of_running(const std::string& access_key) {
  Rows rows = database_.query("SELECT secret_key FROM jobs WHERE access_key = ?1 AND ended = 0", access_key);
  return rows.next() ? std::optional(std::string(rows.text(0))) : std::nullopt;
}

void JobStore::request_stop(const std::string& name) {
  Transaction transaction(database_);
  const Job job = get(name);
  if (job.ended != 0)
    throw ServiceError(400, "ValidationException",
                       "The request was rejected because the training job is in status {}. ({})", job.status,
                       name);
  if (!job.claimed) {
    record_outcome(job.id, {status::stopped, "Stopped", "Stopped before it started"});
  } else if (job.status != status::stopping) {
    database_.execute("UPDATE jobs SET status = ?2 WHERE id = ?1", job.id, status::stopping);
    add_transition(job.id, "Stopping", "Stopping the training job");
  }
  transaction.commit();
}

bool JobStore::stop_requested(int64_t id) {
  return database_.query("SELECT 1 FROM jobs WHERE id = ?1 AND status = ?2", id, status::stopping).next();
}

void JobStore::remove(const JobSummary& job) {
  Transaction transaction(database_);
  database_.execute("DELETE FROM tags WHERE resource = ?1", job_arn(job.name));
  database_.execute("DELETE FROM jobs WHERE id = ?1", job.id);
  transaction.commit();
}

bool JobStore::claim(int64_t id) {
  Transaction transaction(database_);
  if (database_.execute("UPDATE jobs SET claimed = 1 WHERE id = ?1 AND claimed = 0 AND ended = 0", id) == 0)
    return false;
  add_transition(id, "Starting", "Preparing the environment");
  transaction.commit();
  return true;
}

void JobStore::enter(int64_t id, std::string_view secondary_status, std::string_view message) {
  Transaction transaction(database_);
  if (!stop_requested(id)) add_transition(id, secondary_status, message);
  transaction.commit();
}

void JobStore::mark_started(int64_t id, const json::object& environment) {
  database_.execute("UPDATE jobs SET started = ?2, environment = ?3 WHERE id = ?1", id, now_in_milliseconds(),
                    to_json(environment));
}

void JobStore::set_final_metrics(int64_t id, const std::map<std::string, MetricValue>& values) {
  Transaction transaction(database_);
  for (const auto& [name, last] : values)
    database_.execute("INSERT OR REPLACE INTO job_metrics VALUES (?1, ?2, ?3, ?4)", id, name, last.value,
                      last.time);
  transaction.commit();
}

void JobStore::finish(int64_t id, const Outcome& outcome) {
  Transaction transaction(database_);
  record_outcome(id, outcome);
  transaction.commit();
}

void JobStore::record_outcome(int64_t id, const Outcome& outcome) {
  const std::string message = to_valid_utf8(outcome.message);
  const CodePointIndex index(message);
  const bool failed = outcome.status == status::failed;
  const std::string_view reason = failed ? index.slice(0, std::min(index.size(), max_reason_length)) : "";
  if (database_.execute(
          "UPDATE jobs SET status = ?2, failure_reason = ?3, ended = ?4 WHERE id = ?1 AND ended = 0", id,
          outcome.status, reason, now_in_milliseconds()) > 0) {
    add_transition(id, outcome.secondary_status, failed ? "Training job failed" : message);
  }
}

void JobStore::add_transition(int64_t id, std::string_view secondary_status, std::string_view message) {
  const Milliseconds now = now_in_milliseconds();
  database_.execute("INSERT INTO job_transitions (job, status, message, time) VALUES (?1, ?2, ?3, ?4)", id,
                    secondary_status, message, now);
  database_.execute("UPDATE jobs SET modified = ?2 WHERE id = ?1", id, now);
}

Tags JobStore::tags(const std::string& arn) {
  Tags tags;
  for (Rows rows = database_.query("SELECT key, value FROM tags WHERE resource = ?1", arn); rows.next();)
    tags.emplace(rows.text(0), rows.text(1));
  return tags;
}

void JobStore::put_tags(const std::string& arn, const Tags& added) {
  for (const auto& [key, value] : added)
    database_.execute("INSERT OR REPLACE INTO tags VALUES (?1, ?2, ?3)", arn, key, value);
  if (tags(arn).size() > max_tags)
    throw ServiceError(400, "ValidationException", "A resource may have at most {} tags", max_tags);
}

void JobStore::change_tags(const std::string& arn, const Tags& added,
                           const std::vector<std::string>& removed) {
  Transaction transaction(database_);
  for (const std::string& key : removed)
    database_.execute("DELETE FROM tags WHERE resource = ?1 AND key = ?2", arn, key);
  put_tags(arn, added);
  transaction.commit();
}

}  // namespace clary::platform
