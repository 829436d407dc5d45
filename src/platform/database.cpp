#include "platform/database.h"

#include <sqlite3.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "platform/schema.h"

namespace clary::platform {
namespace {

void check(sqlite3* handle, int result) {
  if (result == SQLITE_FULL) throw Error("cannot write to the database: {}", std::strerror(ENOSPC));
  if (result != SQLITE_OK) throw Error("the database failed: {}", sqlite3_errmsg(handle));
}

// SQLite's own handler backs off to 100 ms, which a writer that waits for a short commit would feel.
int wait_for_lock(void* /*context*/, int tries) {
  std::this_thread::sleep_for(std::chrono::microseconds(tries < 200 ? 250 : 5000));
  constexpr int about_a_minute = 12'000;
  return tries < about_a_minute ? 1 : 0;
}

}  // namespace

Rows::~Rows() { sqlite3_reset(statement_); }

bool Rows::next() {
  const int result = sqlite3_step(statement_);
  if (result != SQLITE_ROW && result != SQLITE_DONE) check(sqlite3_db_handle(statement_), result);
  return result == SQLITE_ROW;
}

int64_t Rows::integer(int column) const { return sqlite3_column_int64(statement_, column); }

double Rows::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string_view Rows::text(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

void Rows::bind_integer(int index, int64_t value) {
  check(sqlite3_db_handle(statement_), sqlite3_bind_int64(statement_, index, value));
}

void Rows::bind(int index, double value) {
  check(sqlite3_db_handle(statement_), sqlite3_bind_double(statement_, index, value));
}

void Rows::bind(int index, std::string_view value) {
  // A null pointer would bind NULL.
  check(sqlite3_db_handle(statement_),
        sqlite3_bind_text64(statement_, index, value.empty() ? "" : value.data(), value.size(),
                            SQLITE_TRANSIENT, SQLITE_UTF8));
}

struct Database::Connection {
  ~Connection() {
    for (const auto& [sql, statement] : statements) sqlite3_finalize(statement);
    sqlite3_close(handle);
  }

  void run(const char* script) const {
    check(handle, sqlite3_exec(handle, script, nullptr, nullptr, nullptr));
  }

  sqlite3* handle = nullptr;
  std::map<std::string, sqlite3_stmt*, std::less<>> statements;
};

struct Database::Connections {
  std::mutex mutex;
  std::map<std::thread::id, std::unique_ptr<Connection>> by_thread;
};

Database::Database(fs::path file) : file_(std::move(file)), connections_(std::make_shared<Connections>()) {
  migrate();
}

Database::~Database() = default;

Database::Connection& Database::connection() {
  const std::scoped_lock lock(connections_->mutex);
  std::unique_ptr<Connection>& own = connections_->by_thread[std::this_thread::get_id()];
  if (!own) {
    auto opened = std::make_unique<Connection>();
    const int result =
        sqlite3_open_v2(file_.c_str(), &opened->handle,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
    check(opened->handle, result);
    sqlite3_busy_handler(opened->handle, wait_for_lock, nullptr);
    opened->run("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON");
    own = std::move(opened);
    thread_local std::vector<std::shared_ptr<void>> at_thread_end;
    at_thread_end.emplace_back(nullptr, [weak = std::weak_ptr(connections_)](void*) {
      if (const std::shared_ptr<Connections> connections = weak.lock()) {
        const std::scoped_lock closing(connections->mutex);
        connections->by_thread.erase(std::this_thread::get_id());
      }
    });
  }
  return *own;
}

sqlite3_stmt* Database::prepare(std::string_view sql) {
  Connection& own = connection();
  if (const auto found = own.statements.find(sql); found != own.statements.end()) return found->second;
  sqlite3_stmt* statement = nullptr;
  check(own.handle, sqlite3_prepare_v3(own.handle, sql.data(), static_cast<int>(sql.size()),
                                       SQLITE_PREPARE_PERSISTENT, &statement, nullptr));
  return own.statements[std::string(sql)] = statement;
}

int64_t Database::changes() { return sqlite3_changes64(connection().handle); }

void Database::migrate() {
  const auto version = [this] {
    Rows rows = query("PRAGMA user_version");
    rows.next();
    return static_cast<size_t>(rows.integer(0));
  };
  const std::span<const std::string> steps = migrations();
  if (version() > steps.size())
    throw InputError("{} was written by a newer Clary; upgrade to use it", file_.string());
  if (version() == steps.size()) return;
  Transaction transaction(*this);
  for (const std::string& step : steps.subspan(version())) connection().run(step.c_str());
  connection().run(fmt::format("PRAGMA user_version = {}", steps.size()).c_str());
  transaction.commit();
}

Transaction::Transaction(Database& database) : database_(&database) { database.execute("BEGIN IMMEDIATE"); }

Transaction::~Transaction() {
  if (database_ == nullptr) return;
  try {
    database_->execute("ROLLBACK");
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // After some failures SQLite has already rolled back.
  }
}

void Transaction::commit() {
  database_->execute("COMMIT");
  database_ = nullptr;
}

}  // namespace clary::platform
