#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "data/lines.h"

namespace clary::data {

inline constexpr size_t max_table_columns = 1000;

// A column's text, in about the memory that it takes in the file.
class Cells {
 public:
  // Gives the cells in order, and empty ones past the last.
  class Cursor {
   public:
    explicit Cursor(const Cells& cells) : blocks_(cells.blocks_) {}
    std::string_view next();

   private:
    std::span<const std::string> blocks_;
    std::string_view rest_;
  };

  // Rows that were passed over are empty.
  void set(int row, std::string_view cell);

 private:
  std::vector<std::string> blocks_;
  int size_ = 0;
};

struct RawColumn {
  std::string name;
  Cells cells;
  // What JSON said of its values.
  bool has_strings = false;
  bool has_numbers = false;
};

// A table as text. It is kept whole, because any of its rows may settle how the others are read.
class RawTable {
 public:
  // `unit` is what a message counts in: "line" or "record".
  RawTable(std::string name, std::string_view unit) : source(std::move(name)), unit_(unit) {}

  void begin_row(std::string_view file, int64_t number);
  // An object, or an array in the order of `names`.
  void add_record(const json::value& record, std::span<const std::string> names);
  void set(size_t column, std::string_view cell);
  // Adds the column if it is new.
  size_t index_of(std::string_view name);

  // Case, spaces and underscores count only where two columns differ in nothing else.
  const RawColumn* find(std::string_view name) const;
  // An InputError that lists the columns if there is none such.
  const RawColumn& at(std::string_view name) const;
  void forget_cells(std::string_view name);

  int rows() const { return static_cast<int>(numbers_.size()); }
  Place place_in_file(int row) const;
  std::string place(int row) const;

  // Calls visit(row, cell).
  template <class Visit>
  void for_each(const RawColumn& column, const Visit& visit) const {
    Cells::Cursor cursor(column.cells);
    for (int row = 0; row < rows(); ++row) visit(row, cursor.next());
  }

  std::string source;
  std::vector<RawColumn> columns;
  // JSON objects may leave out what is missing.
  bool is_sparse = false;

 private:
  std::string_view unit_;
  std::vector<uint32_t> numbers_;
  // Each file with its first row.
  std::vector<std::pair<int, std::string>> files_;
};

struct TableHints {
  std::string encoding = "UTF-8";
  // Some of the header's names.
  std::vector<std::string> known_names;
  // For a file without a header: the names of the first list that is as wide as the file.
  std::vector<std::vector<std::string>> usual_orders;
};

// Reads CSV, TSV or JSON Lines, gzipped or not, or a folder of such files; "-" is standard input.
RawTable read_raw_table(const fs::path& path, const TableHints& hints);

}  // namespace clary::data
