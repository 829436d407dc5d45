#include <algorithm>
#include <climits>

#include "base/unicode.h"
#include "console/operations.h"
#include "data/columns.h"
#include "data/formats.h"
#include "data/json_records.h"
#include "data/table.h"
#include "platform/fields.h"
#include "platform/platform.h"

namespace clary::console {
namespace {

constexpr size_t most_rows = 8;
constexpr size_t most_columns = 1000;
constexpr int longest_cell = 200;
constexpr int64_t bytes_read = 8 << 20;

struct Sample {
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows;
};

Sample sample_json(data::LineReader& lines) {
  Sample sample;
  data::JsonRecordReader reader(lines);
  for (data::JsonRecord record; sample.rows.size() < most_rows && reader.next(record);) {
    std::vector<std::string>& row = sample.rows.emplace_back();
    for (const auto& member : record.members) {
      const size_t column = std::ranges::find(sample.columns, member.key()) - sample.columns.begin();
      if (column == most_columns) break;
      if (column == sample.columns.size()) sample.columns.emplace_back(member.key());
      row.resize(sample.columns.size());
      row[column] =
          member.value().is_string() ? std::string(member.value().get_string()) : to_json(member.value());
    }
  }
  return sample;
}

// CoNLL has no columns to choose.
Sample sample_of(data::LineReader& lines) {
  if (data::looks_like_json(lines)) return sample_json(lines);
  Sample sample;
  if (data::looks_like_conll(lines)) {
    for (std::string line; sample.rows.size() < most_rows && lines.next(line);) sample.rows.push_back({line});
    return sample;
  }
  const data::Layout layout =
      find_layout(lines, [](std::string_view name) { return data::is_known_column(name, {}); });
  if (layout.columns.empty()) throw InputError("{} is empty", lines.source());
  if (layout.columns.size() > most_columns)
    throw InputError("{} has more than {} columns", lines.source(), most_columns);
  sample.columns = layout.columns;
  data::TableReader reader(lines, layout);
  for (data::Row row; sample.rows.size() < most_rows && reader.next(row);) sample.rows.push_back(row.cells);
  return sample;
}

std::string shortened(const std::string& cell) {
  const std::string text = to_valid_utf8(cell.substr(0, size_t{4} * (longest_cell + 1)));
  const CodePointIndex letters(text);
  return letters.size() > longest_cell ? std::string(letters.slice(0, longest_cell)) + "…" : text;
}

}  // namespace

// With the readers that training uses.
json::object preview(const api::Call& call) {
  platform::Fields request(call.input);
  const auto location = platform::Location::parse(request.required_text("uri", 2048));
  platform::ObjectReader object = call.platform.objects.open(location);
  std::string start;
  object.read(0, std::min(object.object().info.size, bytes_read),
              [&](std::string_view bytes) { start += bytes; });
  const TemporaryDirectory folder;
  const fs::path name = fs::path(location.key).filename();
  if (name.string().size() > NAME_MAX)
    throw InputError("a job cannot be given a file whose name is over {} bytes; rename it", NAME_MAX);
  const fs::path file = folder.path() / name;
  write_file(file, start);
  Sample sample;
  try {
    data::LineReader lines(file, request.required_text("encoding"));
    sample = sample_of(lines);
  } catch (const InputError& error) {
    std::string_view message = error.what();
    if (message.starts_with(folder.path().string())) message.remove_prefix(folder.path().string().size() + 1);
    throw InputError("{}", message);
  }
  json::array rows;
  for (const std::vector<std::string>& row : sample.rows) {
    json::array& cells = rows.emplace_back(json::array()).get_array();
    for (const std::string& cell : row) cells.emplace_back(shortened(cell));
  }
  return {{"columns", json::array(sample.columns.begin(), sample.columns.end())}, {"rows", std::move(rows)}};
}

}  // namespace clary::console
