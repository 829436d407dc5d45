#include "platform/transform/records.h"

#include "base/csv_cell.h"
#include "base/unicode.h"

namespace clary::platform {
namespace {

bool is_blank(std::string_view line) { return line.find_first_not_of(" \t") == std::string_view::npos; }

// Each as it is written, with its quotes.
json::array cells_of(std::string_view record) {
  json::array cells(1, json::string());
  CsvCursor cursor;
  for (const char byte : record) {
    cursor.step(byte) && byte == ',' ? void(cells.emplace_back(json::string()))
                                     : cells.back().get_string().push_back(byte);
  }
  return cells;
}

std::string filtered(const JsonPath& filter, bool is_csv, std::string_view record) {
  if (filter.is_whole()) return std::string(record);
  if (!is_csv) return to_json(filter.select(parse_json(record, "a record")));
  const json::value chosen = filter.select(cells_of(record));
  std::string row;
  for (const json::value& cell : chosen.is_string() ? json::array(1, chosen) : chosen.as_array())
    row.append(cell.as_string()).append(",");
  row = row.substr(0, row.size() - 1);
  // Readers skip a blank line, which would give each later record the next one's answer.
  return is_blank(row) ? '"' + row + '"' : row;
}

// Cutting these at line feeds would give a model nonsense.
void refuse_by_signature(std::string_view start) {
  if (start == "\xFF\xFE" || start == "\xFE\xFF") throw InputError("it is in UTF-16; save it as UTF-8");
  if (start == "\x1F\x8B") throw InputError("it is compressed; set CompressionType to Gzip");
}

std::string joined(bool is_csv, const std::string& record, std::string_view answer, bool answer_is_csv) {
  if (is_csv) return record + "," + (answer_is_csv ? std::string(answer) : csv_cell(answer));
  json::value whole = parse_json(record, "a record");
  if (!whole.is_object()) whole = json::object{{"SageMakerInput", whole}};
  whole.get_object()["SageMakerOutput"] =
      answer_is_csv ? json::value(to_valid_utf8(answer)) : parse_json(answer, "the model's answer");
  return to_json(whole);
}

}  // namespace

bool CsvCursor::step(char byte) {
  if (place_ == Place::quoted) {
    if (byte == '"') place_ = Place::after_quote;
    return false;
  }
  place_ = byte == '"' && place_ != Place::plain         ? Place::quoted
           : byte == ',' || byte == '\n' || byte == '\r' ? Place::cell_start
                                                         : Place::plain;
  return place_ != Place::quoted;
}

void RecordSplitter::write(std::string_view bytes) {
  for (const char byte : bytes) {
    const bool is_outside = !is_csv_ || cursor_.step(byte);
    const bool is_break = byte == '\n' || (is_csv_ && byte == '\r');
    if (is_break && !(follows_return_ && byte == '\n')) ++line_;
    follows_return_ = is_csv_ && byte == '\r';
    is_break&& is_outside ? end_record() : record_.push_back(byte);
    if (is_at_start_ && record_.size() == 2) refuse_by_signature(record_);
    if (is_at_start_ && record_.size() == 3) {
      is_at_start_ = false;
      if (record_ == "\xEF\xBB\xBF") std::tie(record_, cursor_) = std::pair("", CsvCursor());
    }
    if (record_.size() >= max_bytes_)
      throw InputError("the record at line {} is larger than MaxPayloadInMB{}", first_line_,
                       cursor_.is_quoted() ? "; a quote in it may be unclosed" : "");
  }
}

void RecordSplitter::finish() {
  if (cursor_.is_quoted())
    throw InputError("the record at line {} has a quote that is never closed", first_line_);
  if (line_ == 1 && record_.find('\r') < record_.size() - 1)
    throw InputError("its lines end with carriage returns alone; save it with line feeds");
  end_record();
}

void RecordSplitter::end_record() {
  is_at_start_ = false;
  if (record_.ends_with('\r')) record_.pop_back();
  if (!is_blank(record_)) sink_(record_, first_line_);
  record_.clear();
  first_line_ = line_;
}

std::string filter_input(const TransformSpec& spec, std::string_view record) {
  return filtered(spec.input_filter, spec.is_csv(), record);
}

std::string edit_output(const TransformSpec& spec, std::span<const std::string> records,
                        std::string_view answer, bool answer_is_csv) {
  std::vector<std::string> lines;
  RecordSplitter splitter(answer_is_csv, SIZE_MAX,
                          [&](std::string_view line, int64_t) { lines.emplace_back(line); });
  splitter.write(answer);
  splitter.finish();
  // One record's answer may be JSON that is spread over lines.
  if (records.size() == 1 && lines.size() > 1 && !answer_is_csv) lines = {std::string(answer)};
  if (spec.joins_input && lines.size() != records.size()) {
    throw InputError(
        "cannot join {} records to the model's {} lines; set Accept to a type with a line for each, or "
        "BatchStrategy to SingleRecord",
        records.size(), lines.size());
  }
  std::string output;
  for (size_t index = 0; index < lines.size(); ++index) {
    if (spec.joins_input) lines[index] = joined(spec.is_csv(), records[index], lines[index], answer_is_csv);
    output +=
        filtered(spec.output_filter, spec.joins_input ? spec.is_csv() : answer_is_csv, lines[index]) + "\n";
  }
  return output;
}

}  // namespace clary::platform
