#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "base/files.h"

struct sqlite3_stmt;

namespace clary::platform {

class Database;

// A running statement. It belongs to one thread, and holds a snapshot until it is destroyed.
class Rows {
 public:
  Rows(Rows&& other) noexcept : statement_(std::exchange(other.statement_, nullptr)) {}
  ~Rows();

  // Moves to the next row; false at the end.
  bool next();

  // NULL reads as 0 or "". Text lasts until next().
  int64_t integer(int column) const;
  double real(int column) const;
  std::string_view text(int column) const;

 private:
  friend class Database;
  explicit Rows(sqlite3_stmt* statement) : statement_(statement) {}

  void bind_integer(int index, int64_t value);
  void bind(int index, double value);
  void bind(int index, std::string_view value);
  void bind(int index, std::integral auto value) { bind_integer(index, static_cast<int64_t>(value)); }

  sqlite3_stmt* statement_;
};

// The SQLite file that the server and its supervisors share. Each thread gets a connection of its
// own, until it ends. A commit is on disk when it returns.
class Database {
 public:
  // Creates the schema or migrates it.
  explicit Database(fs::path file);
  ~Database();

  // Values take the places of ?1, ?2... One SQL text must not be running twice at once on a thread.
  template <class... Values>
  Rows query(std::string_view sql, const Values&... values) {
    Rows rows(prepare(sql));
    [[maybe_unused]] int index = 0;
    (rows.bind(++index, values), ...);
    return rows;
  }

  // Returns the number of rows changed.
  template <class... Values>
  int64_t execute(std::string_view sql, const Values&... values) {
    for (Rows rows = query(sql, values...); rows.next();) {
    }
    return changes();
  }

 private:
  struct Connection;
  struct Connections;

  Connection& connection();
  sqlite3_stmt* prepare(std::string_view sql);
  int64_t changes();
  void migrate();

  fs::path file_;
  std::shared_ptr<Connections> connections_;
};

// Takes the write lock at once, and rolls back unless committed. They do not nest.
class Transaction {
 public:
  explicit Transaction(Database& database);
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  void commit();

 private:
  Database* database_;
};

}  // namespace clary::platform
