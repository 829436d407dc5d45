#include <algorithm>

#include "data/columns.h"
#include "data/csv.h"
#include "serve/codec.h"
#include "serve/formats.h"
#include "serve/table_answers.h"

namespace clary::serve {
namespace {

// Each row of a CSV body has a window of its own, so a small body can ask for much.
constexpr size_t max_cells_per_request = size_t{1} << 23;

class TableCodec : public Codec {
 public:
  TableCodec(const models::Model& served, Format format) : Codec(served), format_(format) {}

  void read_json(const json::value& document) {
    const json::value* instances =
        document.is_object() ? document.get_object().if_contains("instances") : nullptr;
    is_bare_ = instances == nullptr;
    if (is_bare_) return add(encode_records(model, document, body_name));
    if (!instances->is_array() || instances->get_array().empty())
      throw InputError(R"("instances" must be a list of {{"records": [...]}})");
    for (const json::value& instance : instances->get_array())
      add(encode_records(model, instance, fmt::format("instance {}", encoded.size() + 1)));
  }

  void read_json_lines(std::string_view body) {
    for_each_json_line(body, [&](const json::value& line, int number) {
      add(encode_records(model, line, fmt::format("line {} of {}", number, body_name)));
    });
  }

  void read_csv(std::string_view body) {
    const data::Schema& schema = model.config.table->schema;
    const std::vector<std::vector<std::string>> rows = data::parse_csv(body, body_name);
    if (rows.empty()) throw InputError("{} is empty", body_name);
    if (rows[0].size() > data::max_table_columns)
      throw InputError("{} has more than {} columns", body_name, data::max_table_columns);
    const auto is_name = [&](const std::string& cell) {
      return !cell.empty() &&
             std::ranges::count(schema.columns, data::column_key(cell), data::column_key) > 0;
    };
    const bool has_header = 2 * std::ranges::count_if(rows[0], is_name) > std::ssize(rows[0]);
    const std::vector<std::string> names = has_header ? rows[0] : schema.columns_without_labels();
    for (const std::string& name : names) {
      if (!name.empty() && std::ranges::count(names, name) > 1)
        throw InputError("{} has two columns named {}", body_name, data::excerpt(name));
    }
    require_room_for(rows.size() - (has_header ? 1 : 0));
    data::RawTable table(std::string(body_name), "row");
    for (size_t row = has_header ? 1 : 0; row < rows.size(); ++row) {
      table.begin_row(body_name, static_cast<int64_t>(row) + 1);
      table.add_record(json::array(rows[row].begin(), rows[row].end()), names);
    }
    if (table.rows() == 0) throw InputError("{} has a header and no rows", body_name);
    const bool is_one_history = table.find(schema.entity) == nullptr;
    const data::EventLog log = read_events(std::move(table), schema, {}, is_one_history);
    for (const data::Window& window : windows_by_file_row(schema, log))
      add(encode_window(model.config, log, window));
  }

  net::Response respond() const override {
    const auto answer = [&](size_t i) { return table_answer(model.config, model.logits(encoded[i])); };
    return respond_with(encoded.size(), answer, format_, is_bare_);
  }

 private:
  void add(models::Encoded input) {
    require_room_for(encoded.size() + 1);
    cells_ += input.sequences[0].ids.size();
    if (cells_ > max_cells_per_request)
      throw RequestError(413,
                         fmt::format("the windows would hold more than {} cells; send at most {} of them",
                                     max_cells_per_request, encoded.size()));
    keep(std::move(input), false);
  }

  Format format_;
  bool is_bare_ = false;
  size_t cells_ = 0;
};

}  // namespace

std::unique_ptr<Codec> read_table_request(const models::Model& model, const net::Request& request) {
  const std::string type = media_type(request.header("Content-Type"));
  auto codec = std::make_unique<TableCodec>(
      model,
      wanted_format(request.header("Accept"), is_json_lines(type) ? Format::json_lines : Format::json, true));
  const std::string_view body = text_of_body(request);
  if (is_json(type)) {
    codec->read_json(parse_json(body, body_name));
  } else if (is_json_lines(type)) {
    codec->read_json_lines(body);
  } else if (type == "text/csv") {
    codec->read_csv(body);
  } else {
    throw RequestError(
        415,
        fmt::format("a table model cannot read {}; send application/json, application/jsonlines or text/csv",
                    type));
  }
  return codec;
}

}  // namespace clary::serve
