#include "platform/jobs/job_store.h"

#include "platform/data_folder.h"
#include "platform/failure_reason.h"
#include "platform/service_error.h"

namespace clary::platform {
namespace {

const std::string& summary_columns() {
  static const std::string columns = fmt::format(R"({}, kind,
    (SELECT status FROM job_transitions WHERE job = jobs.id ORDER BY job_transitions.id DESC LIMIT 1),
    claimed, started, ended)",
                                                 listed_columns);
  return columns;
}

JobSummary summary_of(const Rows& row) {
  return {listed_of(row),      job_kind(row.text(5)), std::string(row.text(6)),
          row.integer(7) != 0, row.integer(8),        row.integer(9)};
}

std::vector<JobSummary> summaries_of(Rows rows) {
  std::vector<JobSummary> jobs;
  while (rows.next()) jobs.push_back(summary_of(rows));
  return jobs;
}

}  // namespace

int64_t JobStore::create(const Kind& kind, const std::string& name, const json::object& request,
                         const Tags& tags) {
  const Keys keys = random_keys();
  Transaction transaction(database_);
  if (database_.execute(
          R"(INSERT INTO jobs (kind, name, request, status, access_key, secret_key, created, modified)
                           VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7) ON CONFLICT (kind, name) DO NOTHING)",
          kind.id, name, to_json(request), status::in_progress, keys.access_key, keys.secret_key,
          now_in_milliseconds()) == 0) {
    throw ServiceError(400, "ResourceInUse",
                       "Job names must be unique, and a {} with this name already exists ({})", kind.title,
                       kind.arn(name));
  }
  const int64_t id = get(kind, name).id;
  add_transition(id, "Pending", "Waiting for free cores and memory");
  change_tags(database_, kind.arn(name), tags);
  transaction.commit();
  return id;
}

Job JobStore::get(const Kind& kind, const std::string& name) {
  static const std::string sql = fmt::format(
      "SELECT {}, request, failure_reason, environment, access_key, secret_key FROM jobs WHERE kind = ?1 AND "
      "name = ?2",
      summary_columns());
  Rows rows = database_.query(sql, kind.id, name);
  if (!rows.next())
    throw ServiceError(400, "ValidationException", "Requested resource not found: there is no {} {}",
                       kind.title, name);
  return {summary_of(rows),
          std::move(parse_json(rows.text(10), "a stored job").as_object()),
          std::string(rows.text(11)),
          std::string(rows.text(12)),
          {std::string(rows.text(13)), std::string(rows.text(14))}};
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

std::map<std::string, Transition> JobStore::rule_outcomes(int64_t id) {
  std::map<std::string, Transition> outcomes;
  for (Rows rows = database_.query("SELECT name, status, details, time FROM job_rules WHERE job = ?1", id);
       rows.next();)
    outcomes[std::string(rows.text(0))] = {std::string(rows.text(1)), std::string(rows.text(2)),
                                           rows.integer(3)};
  return outcomes;
}

void JobStore::end_rule(int64_t id, const std::string& name, std::string_view rule_status,
                        std::string_view details) {
  database_.execute("INSERT OR IGNORE INTO job_rules VALUES (?1, ?2, ?3, ?4, ?5)", id, name, rule_status,
                    as_failure_reason(details), now_in_milliseconds());
}

std::vector<JobSummary> JobStore::list(const ListQuery& query) {
  return summaries_of(query_page(database_, "jobs", summary_columns(), query));
}

std::vector<JobSummary> JobStore::active() {
  static const std::string sql =
      fmt::format("SELECT {} FROM jobs WHERE ended = 0 ORDER BY id", summary_columns());
  return summaries_of(database_.query(sql));
}

std::optional<std::string> JobStore::secret_of_running(const std::string& access_key) {
  Rows rows = database_.query("SELECT secret_key FROM jobs WHERE access_key = ?1 AND ended = 0", access_key);
  return rows.next() ? std::optional(std::string(rows.text(0))) : std::nullopt;
}

void JobStore::request_stop(const Kind& kind, const std::string& name, const std::string& message) {
  Transaction transaction(database_);
  const Job job = get(kind, name);
  if (job.ended != 0)
    throw ServiceError(400, "ValidationException",
                       "The request was rejected because the {} is in status {}. ({})", kind.title,
                       job.status, name);
  if (!job.claimed) {
    record_outcome(job.id, {status::stopped, "Stopped", "Stopped before it started"});
  } else if (job.status != status::stopping) {
    database_.execute("UPDATE jobs SET status = ?2 WHERE id = ?1", job.id, status::stopping);
    add_transition(job.id, "Stopping",
                   message.empty() ? fmt::format("Stopping the {}", kind.title) : message);
  }
  transaction.commit();
}

bool JobStore::stop_requested(int64_t id) {
  return database_.query("SELECT 1 FROM jobs WHERE id = ?1 AND status = ?2", id, status::stopping).next();
}

void JobStore::remove(const JobSummary& job) {
  Transaction transaction(database_);
  remove_tags(database_, job.kind.arn(job.name));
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
  const std::string message = as_failure_reason(outcome.message);
  const bool failed = outcome.status == status::failed;
  if (database_.execute(
          "UPDATE jobs SET status = ?2, failure_reason = ?3, ended = ?4 WHERE id = ?1 AND ended = 0", id,
          outcome.status, failed ? message : "", now_in_milliseconds()) > 0) {
    add_transition(id, outcome.secondary_status, failed ? "The job failed" : message);
  }
}

void JobStore::add_transition(int64_t id, std::string_view secondary_status, std::string_view message) {
  const Milliseconds now = now_in_milliseconds();
  database_.execute("INSERT INTO job_transitions (job, status, message, time) VALUES (?1, ?2, ?3, ?4)", id,
                    secondary_status, message, now);
  database_.execute("UPDATE jobs SET modified = ?2 WHERE id = ?1", id, now);
}

}  // namespace clary::platform
