#include "data/events/raw_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <climits>
#include <set>

#include "base/log.h"
#include "base/unicode.h"
#include "data/columns.h"
#include "data/events/spelling.h"
#include "data/formats.h"
#include "data/json_records.h"
#include "data/table.h"

namespace clary::data {
namespace {

// No byte of UTF-8.
constexpr char cell_end = '\xFF';
constexpr size_t block_bytes = size_t{1} << 20;

std::vector<std::string> names_for(const Layout& layout, const TableHints& hints, const std::string& source) {
  if (layout.has_header) return layout.columns;
  for (const std::vector<std::string>& order : hints.usual_orders) {
    if (order.size() == layout.columns.size()) return order;
  }
  throw InputError("{} has no header; name its {} columns on its first line", source, layout.columns.size());
}

bool holds(const RawTable& table, const RawColumn& column, std::string_view value) {
  bool found = false;
  table.for_each(column, [&](int, std::string_view cell) { found |= cell == value; });
  return found;
}

// A spreadsheet's sum: the word, and nothing in a column that cannot be added up. If an earlier row has the
// word too, it is an ordinary value, such as the region "Total".
bool looks_like_total(const Row& row, const RawTable& earlier, std::span<const size_t> indices) {
  constexpr std::array<std::string_view, 4> words{"total", "totals", "grandtotal", "sum"};
  const auto is_empty = [](std::string_view cell) { return trim(cell).empty(); };
  const auto first = std::ranges::find_if_not(row.cells, is_empty);
  return earlier.rows() > 0 && first != row.cells.end() &&
         std::ranges::count(words, column_key(*first)) > 0 && std::ranges::any_of(row.cells, is_empty) &&
         std::all_of(first + 1, row.cells.end(),
                     [&](std::string_view cell) { return is_empty(cell) || read_number(trim(cell)); }) &&
         !holds(earlier, earlier.columns[indices[first - row.cells.begin()]], trim(*first));
}

void read_delimited(LineReader& lines, const TableHints& hints, RawTable& table) {
  std::set<std::string> known;
  for (const std::string& name : hints.known_names) known.insert(column_key(name));
  known.erase("");
  const Layout layout =
      find_layout(lines, [&](std::string_view name) { return known.contains(column_key(name)); });
  if (layout.columns.empty()) return;
  const size_t width_before = table.columns.size();
  std::vector<size_t> indices;
  for (const std::string& name : names_for(layout, hints, lines.source())) {
    const RawColumn* earlier = width_before > 0 ? table.find(name) : nullptr;
    const size_t index = earlier != nullptr ? earlier - table.columns.data() : table.index_of(name);
    if (!name.empty() && std::ranges::count(indices, index) > 0)
      throw InputError("{} has two columns named {}", lines.source(), excerpt(name));
    indices.push_back(index);
  }
  if (width_before > 0 && (table.columns.size() != width_before || indices.size() < width_before))
    throw InputError("{} has other columns than the files before it", lines.source());
  TableReader reader(lines, layout);
  Row row;
  Row next;
  for (bool has_row = reader.next(row); has_row; std::swap(row, next)) {
    has_row = reader.next(next);
    if (!has_row && looks_like_total(row, table, indices))
      return log::info("left out {}, line {}: it is a total", lines.source(), row.line);
    table.begin_row(lines.source(), row.line);
    for (size_t i = 0; i < indices.size(); ++i) table.set(indices[i], row.cells[i]);
  }
}

}  // namespace

std::string_view Cells::Cursor::next() {
  if (rest_.empty()) {
    if (blocks_.empty()) return {};
    rest_ = blocks_.front();
    blocks_ = blocks_.subspan(1);
  }
  const std::string_view cell(rest_.begin(), std::ranges::find(rest_, cell_end));
  rest_.remove_prefix(cell.size() + 1);
  return cell;
}

void Cells::set(int row, std::string_view cell) {
  if (row < size_) return;
  if (blocks_.empty()) blocks_.emplace_back();
  const size_t needed = row - size_ + cell.size() + 1;
  if (!blocks_.back().empty() && blocks_.back().size() + needed > block_bytes)
    blocks_.emplace_back().reserve(block_bytes);
  std::string& block = blocks_.back();
  if (row > size_) block.append(row - size_, cell_end);
  block.append(cell).push_back(cell_end);
  size_ = row + 1;
}

void RawTable::begin_row(std::string_view file, int64_t number) {
  if (rows() == INT_MAX) throw InputError("{} has more than {} rows", source, INT_MAX);
  if (files_.empty() || files_.back().second != file) files_.emplace_back(rows(), file);
  numbers_.push_back(static_cast<uint32_t>(number));
}

void RawTable::set(size_t column, std::string_view cell) {
  const auto is_visible = [](char byte) { return static_cast<signed char>(byte) > ' '; };
  const bool is_trimmed = cell.empty() || (is_visible(cell.front()) && is_visible(cell.back()));
  columns[column].cells.set(rows() - 1, is_trimmed ? cell : trim(cell));
}

size_t RawTable::index_of(std::string_view name) {
  const size_t index = std::ranges::find(columns, name, &RawColumn::name) - columns.begin();
  if (index == max_table_columns) throw InputError("{} has more than {} columns", source, max_table_columns);
  if (index == columns.size()) columns.push_back({std::string(name)});
  return index;
}

void RawTable::add_record(const json::value& record, std::span<const std::string> names) {
  const auto add = [&](std::string_view name, const json::value& value) {
    const size_t column = index_of(name);
    columns[column].has_strings |= value.is_string();
    columns[column].has_numbers |= value.is_number();
    if (value.is_string()) return set(column, value.get_string());
    if (!value.is_null()) set(column, to_json(value));
  };
  if (const json::object* members = record.if_object()) {
    is_sparse = true;
    for (const auto& member : *members) add(member.key(), member.value());
    return;
  }
  if (!record.is_array() || record.get_array().size() != names.size()) {
    throw InputError("{}: a record is an object, or a list of these {} values: {}", place(rows() - 1),
                     names.size(), fmt::join(names, ", "));
  }
  for (size_t i = 0; i < names.size(); ++i) add(names[i], record.get_array()[i]);
}

const RawColumn* RawTable::find(std::string_view name) const {
  auto found = std::ranges::find(columns, name, &RawColumn::name);
  if (found == columns.end())
    found = std::ranges::find(columns, column_key(name),
                              [](const RawColumn& column) { return column_key(column.name); });
  return found == columns.end() ? nullptr : &*found;
}

const RawColumn& RawTable::at(std::string_view name) const {
  if (const RawColumn* column = find(name)) return *column;
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const RawColumn& column : columns) names.push_back(excerpt(column.name));
  throw InputError("{} has no column {}; it has {}", source, excerpt(name), fmt::join(names, ", "));
}

void RawTable::forget_cells(std::string_view name) { columns[&at(name) - columns.data()].cells = {}; }

Place RawTable::place_in_file(int row) const {
  const auto after = std::ranges::upper_bound(files_, row, {}, &std::pair<int, std::string>::first);
  return {std::prev(after)->second, numbers_[row]};
}

std::string RawTable::place(int row) const {
  const auto [file, number] = place_in_file(row);
  return fmt::format("{}, {} {}", file, unit_, number);
}

RawTable read_raw_table(const fs::path& path, const TableHints& hints) {
  RawTable table(path == "-" ? "standard input" : path.string(), "line");
  for (const fs::path& file : data_files(path)) {
    LineReader lines(file, hints.encoding);
    if (!looks_like_json(lines)) {
      read_delimited(lines, hints, table);
      continue;
    }
    JsonRecordReader reader(lines);
    for (JsonRecord record; reader.next(record);) {
      table.begin_row(lines.source(), record.place.line);
      table.add_record(std::move(record.members), {});
    }
  }
  if (table.rows() == 0) throw InputError("{} has no rows", table.source);
  return table;
}

}  // namespace clary::data
