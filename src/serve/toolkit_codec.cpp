#include <algorithm>

#include "data/csv.h"
#include "serve/codec.h"
#include "serve/dialect.h"
#include "serve/formats.h"

namespace clary::serve {
namespace {

// A text, [text], [text, pair], or {"text": ..., "text_pair": ...}.
data::Example input_of(const json::value& value) {
  if (value.is_string()) return {std::string(value.get_string())};
  if (const json::object* object = value.if_object(); object != nullptr && object->contains("text")) {
    return {json_member<std::string>(*object, "text").value_or(""),
            json_member<std::string>(*object, "text_pair")};
  }
  const json::array* texts = value.if_array();
  if (texts == nullptr || texts->empty() || texts->size() > 2 ||
      !std::ranges::all_of(*texts, &json::value::is_string)) {
    throw InputError(R"(an input must be a string or a pair, {{"text": ..., "text_pair": ...}})");
  }
  data::Example input{std::string(texts->front().get_string())};
  if (texts->size() == 2) input.pair = std::string(texts->back().get_string());
  return input;
}

class ToolkitCodec : public Codec {
 public:
  ToolkitCodec(const models::Model& served, Format format)
      : Codec(served), parameters_(plain_parameters(served.config)), format_(format) {}

  void read_json(const json::value& document);
  void read_json_lines(std::string_view body);
  void read_csv(std::string_view body);
  void add(data::Example input);
  // Once every input is read, so that a fault in any of them is found cheaply.
  void encode();

  net::Response respond() const override;

 private:
  enum class Layout {
    // A list with an answer for each input.
    list,
    // The only input's answer alone.
    bare,
    // A list of records, one a line unless JSON is asked for.
    records,
  };

  Parameters parameters_;
  Layout layout_ = Layout::list;
  Format format_;
  std::vector<data::Example> inputs_;
};

void ToolkitCodec::read_json(const json::value& document) {
  const json::object* fields = document.if_object();
  const json::value* inputs =
      fields == nullptr ? nullptr : fields->if_contains(fields->contains("inputs") ? "inputs" : "text");
  if (inputs == nullptr)
    throw InputError(R"({} must be an object such as {{"inputs": "some text"}})", body_name);
  for (const char* name : {"top_k", "aggregation_strategy", "truncation", "max_length", "return_all_scores",
                           "pooling", "normalize", "dimensions", "prompt", "prompt_name"}) {
    if (fields->contains(name)) throw InputError(R"("{}" belongs inside "parameters")", name);
  }
  const json::value* given = fields->if_contains("parameters");
  if (given != nullptr && !given->is_null() && !given->is_object())
    throw InputError("\"parameters\" must be an object");
  parameters_ =
      parse_parameters(given != nullptr && given->is_object() ? given->get_object() : json::object(),
                       model.config, toolkit_parameters(model.config));

  if (fields->contains("text_pair")) {
    add(input_of(json::object{{"text", *inputs}, {"text_pair", fields->at("text_pair")}}));
  } else if (inputs->is_array()) {
    if (inputs->get_array().empty()) throw InputError("the list of inputs is empty");
    for (const json::value& item : inputs->get_array()) add(input_of(item));
  } else {
    add(input_of(*inputs));
  }
  // The classification pipeline wraps its answer to a lone string in a list, unless top_k makes it one.
  const bool wrapped = inputs->is_string() && model.config.has_sequence_head() && !parameters_.top_k;
  layout_ = inputs->is_array() || wrapped ? Layout::list : Layout::bare;
}

void ToolkitCodec::read_json_lines(std::string_view body) {
  layout_ = Layout::records;
  for_each_json_line(body, [&](const json::value& record, int number) {
    const json::object* fields = record.if_object();
    const json::value* input =
        fields == nullptr ? nullptr
                          : fields->if_contains(fields->contains("features") ? "features" : "inputs");
    if (fields != nullptr && input == nullptr && !fields->contains("text")) {
      throw InputError(R"(line {} of {} must be an object such as {{"features": ["some text"]}})", number,
                       body_name);
    }
    if (fields != nullptr && fields->contains("parameters"))
      throw InputError(R"(JSON Lines takes no "parameters"; send application/json)");
    add(input_of(input != nullptr ? *input : record));
  });
}

void ToolkitCodec::read_csv(std::string_view body) {
  const size_t expected = model.config.usually_takes_pairs() ? 2 : 1;
  for (std::vector<std::string>& cells : data::parse_csv(body, body_name)) {
    if (cells.size() != expected) {
      throw InputError("row {} of {} has {} cells, but this model reads {}. Quote a text that has commas.",
                       inputs_.size() + 1, body_name, cells.size(), expected);
    }
    add({std::move(cells[0]), expected == 2 ? std::optional(std::move(cells[1])) : std::nullopt});
  }
}

void ToolkitCodec::add(data::Example input) {
  require_room_for(inputs_.size() + 1);
  require_text(input, inputs_.size() + 1, parameters_);
  inputs_.push_back(std::move(input));
}

void ToolkitCodec::encode() {
  parameters_.encoding.max_tokens = max_tagged_tokens_per_request;
  for (const data::Example& input : inputs_) {
    keep(model.encode(input, parameters_.encoding), parameters_.truncation);
    parameters_.encoding.max_tokens -= static_cast<int>(encoded.back().tokens.size());
  }
}

net::Response ToolkitCodec::respond() const {
  const auto answer = [&](size_t i) {
    return (layout_ == Layout::records ? json_lines_answer : pipeline_answer)(model, inputs_[i], encoded[i],
                                                                              parameters_);
  };
  return respond_with(inputs_.size(), answer, format_, layout_ == Layout::bare);
}

}  // namespace

std::unique_ptr<Codec> read_toolkit_request(const models::Model& model, const net::Request& request) {
  const std::string type = media_type(request.header("Content-Type"));
  auto codec = std::make_unique<ToolkitCodec>(
      model, wanted_format(request.header("Accept"), is_json_lines(type) ? Format::json_lines : Format::json,
                           model.config.task != models::Task::token_classification));
  const std::string_view body = text_of_body(request);
  if (is_json(type)) {
    const json::value document = parse_json(body, body_name);
    if (const json::object* fields = document.if_object()) {
      const Dialect dialect = dialect_of_fields(*fields);
      if (dialect == Dialect::rerank && model.config.ranks()) return read_rerank_request(model, *fields);
      if (dialect == Dialect::openai_embeddings && model.config.task == models::Task::feature_extraction)
        return read_embeddings_request(model, *fields);
    }
    codec->read_json(document);
  } else if (is_json_lines(type)) {
    codec->read_json_lines(body);
  } else if (type == "text/csv") {
    codec->read_csv(body);
  } else if (type == "text/plain") {
    codec->add({std::string(body)});
  } else {
    throw RequestError(
        415,
        fmt::format("cannot read {}; send application/json, application/jsonlines, text/csv or text/plain",
                    type));
  }
  codec->encode();
  return codec;
}

}  // namespace clary::serve
