#include <algorithm>
#include <functional>
#include <initializer_list>
#include <map>

#include "base/unicode.h"
#include "data/columns.h"
#include "data/formats.h"
#include "data/json_records.h"
#include "data/json_spans.h"

namespace clary::data {
namespace {

using Records = std::vector<JsonRecord>;
using Names = std::initializer_list<std::string_view>;

// Rewrites the request forms {"features": [text, pair]} and {"inputs": {"text", "text_pair"}} as flat
// members.
void flatten_request(json::object& members) {
  if (json::value* features = members.if_contains("features"); features && features->is_array()) {
    const json::array texts = features->get_array();
    if (texts.size() == 2 && texts[0].is_string() && texts[1].is_string()) {
      *features = texts[0];
      members["text_pair"] = texts[1];
    }
  }
  if (const json::value* inputs = members.if_contains("inputs"); inputs && inputs->is_object()) {
    const json::object texts = inputs->get_object();
    members.erase("inputs");
    members.insert(texts.begin(), texts.end());
  }
}

// The records of a file, of which the first can be studied before all are visited.
class SampledRecords {
 public:
  explicit SampledRecords(LineReader& lines) : reader_(lines) {
    for (JsonRecord record; sample.size() < column_sample_rows && next(record);) sample.push_back(record);
  }

  void for_each(const std::function<void(const JsonRecord&)>& visit) {
    std::ranges::for_each(sample, visit);
    for (JsonRecord record; next(record);) visit(record);
  }

  Records sample;

 private:
  bool next(JsonRecord& record) {
    if (!reader_.next(record)) return false;
    flatten_request(record.members);
    return true;
  }

  JsonRecordReader reader_;
};

// nullptr when it is absent or null.
const json::value* member(const JsonRecord& record, std::string_view name) {
  const json::value* value = record.members.if_contains(name);
  if (value == nullptr) {
    const auto* found = std::ranges::find(record.members, column_key(name),
                                          [](const auto& other) { return column_key(other.key()); });
    if (found != record.members.end()) value = &found->value();
  }
  return value == nullptr || value->is_null() ? nullptr : value;
}

struct Scalar {
  std::string text;
  ValueType type = ValueType::text;
};

// A list of one value is that value: annotation tools save a label so.
std::optional<Scalar> scalar_of(const json::value& value) {
  if (value.is_string()) return Scalar{std::string(value.get_string())};
  if (value.is_number()) return Scalar{to_json(value), ValueType::number};
  if (value.is_bool()) return Scalar{to_json(value), ValueType::boolean};
  if (value.is_null() || (value.is_array() && value.get_array().empty())) return Scalar{};
  if (value.is_array() && value.get_array().size() == 1) return scalar_of(value.get_array()[0]);
  return std::nullopt;
}

Scalar scalar_member(const JsonRecord& record, std::string_view name) {
  const json::value* value = name.empty() ? nullptr : member(record, name);
  if (value == nullptr) return {};
  std::optional<Scalar> scalar = scalar_of(*value);
  if (!scalar) record.place.fail("{} must be one value, but is {}", excerpt(name), excerpt(to_json(*value)));
  return std::move(*scalar);
}

const json::array* list_member(const JsonRecord& record, std::string_view name) {
  const json::value* value = member(record, name);
  if (value && !value->is_array()) record.place.fail("{} must be a list", excerpt(name));
  return value ? &value->get_array() : nullptr;
}

std::vector<ColumnSample> columns_of(const Records& sample) {
  std::vector<ColumnSample> columns;
  std::map<std::string, size_t> index_of_name;
  for (const JsonRecord& record : sample) {
    for (const auto& [name, value] : record.members) {
      // Members that one record spells differently from the others are the same column.
      const auto [entry, is_new] = index_of_name.try_emplace(column_key(name), columns.size());
      if (is_new) columns.push_back({std::string(name), {}});
      if (auto scalar = scalar_of(value)) columns[entry->second].values.push_back(std::move(scalar->text));
    }
  }
  return columns;
}

// The first of the names under which some record has a list that passes, as the file spells it.
std::string find_list(const Records& sample, Names names,
                      const std::function<bool(const json::array&)>& passes) {
  for (const std::string_view wanted : names) {
    const std::string key = column_key(wanted);
    for (const JsonRecord& record : sample) {
      for (const auto& [name, value] : record.members) {
        if (value.is_array() && column_key(name) == key && passes(value.get_array()))
          return std::string(name);
      }
    }
  }
  return {};
}

bool is_any_list(const json::array&) { return true; }
bool holds_strings(const json::array& list) { return !list.empty() && list[0].is_string(); }
bool holds_spans(const json::array& list) { return !list.empty() && list[0].is_structured(); }

// The user's name when there is one, else the remembered name or a conventional one.
std::string find_role(const Records& sample, const std::string& named, const std::string& remembered,
                      Names usual, bool (*passes)(const json::array&)) {
  if (!named.empty()) return find_list(sample, {named}, passes);
  const std::string found = remembered.empty() ? "" : find_list(sample, {remembered}, passes);
  return found.empty() ? find_list(sample, usual, passes) : found;
}

std::vector<std::string_view> strings_of(const json::array& list, std::string_view name, Place place) {
  std::vector<std::string_view> strings;
  for (const json::value& item : list) {
    if (!item.is_string()) {
      place.fail("{} holds {}, but must hold strings; tags are matched by name, such as O and B-PER",
                 excerpt(name), excerpt(to_json(item)));
    }
    strings.emplace_back(item.get_string());
  }
  return strings;
}

void add_tagged_words(const JsonRecord& record, const Columns& columns, CorpusBuilder& builder) {
  const json::array* word_list = list_member(record, columns.text);
  if (word_list == nullptr) return builder.add({}, record.place.line);
  const auto words = strings_of(*word_list, columns.text, record.place);
  if (columns.label.empty()) return builder.add_words(words, {}, record.place.line);
  const json::array* tag_list = list_member(record, columns.label);
  if (tag_list == nullptr) return builder.skip_unlabelled(record.place.line);
  auto tags = strings_of(*tag_list, columns.label, record.place);
  std::ranges::transform(tags, tags.begin(), trim);
  if (tags.size() != words.size()) record.place.fail("{} words have {} tags", words.size(), tags.size());
  builder.add_words(words, tags, record.place.line);
}

void add_spans(const JsonRecord& record, const Columns& columns, CorpusBuilder& builder) {
  const json::array* entities = list_member(record, columns.label);
  if (entities == nullptr) return builder.skip_unlabelled(record.place.line);
  Example example{.text = scalar_member(record, columns.text).text};
  if (!example.text.empty()) example.entities = read_spans(*entities, example.text, record.place);
  builder.add(std::move(example), record.place.line);
}

void add_text(const JsonRecord& record, const Columns& columns, CorpusBuilder& builder) {
  Example example{.text = scalar_member(record, columns.text).text};
  if (!columns.pair.empty()) example.pair = scalar_member(record, columns.pair).text;
  const Scalar label = scalar_member(record, columns.label);
  builder.add(std::move(example), record.place.line, label.text, label.type);
}

struct Reading {
  Annotation annotation;
  Columns columns;
  void (*add)(const JsonRecord&, const Columns&, CorpusBuilder&);
};

Reading choose_reading(const Records& sample, const ReadOptions& options, std::string_view source) {
  const Columns& named = options.columns;
  const Columns& remembered = options.preferred_columns;
  const std::vector<ColumnSample> columns = columns_of(sample);
  const std::string words =
      find_role(sample, named.text, remembered.text, {"tokens", "words"}, holds_strings);
  const bool has_words = !words.empty() && words != "features" && words != "inputs";

  if (options.annotation == Annotation::none) {
    const bool has_text =
        std::ranges::any_of(columns, [](const auto& column) { return column.name == "text"; });
    if (has_words && (!has_text || !named.text.empty()))
      return {Annotation::none, {.text = words}, add_tagged_words};
  } else if (options.annotation != Annotation::labels) {
    const auto find_spans = [&](Names usual, bool (*passes)(const json::array&)) {
      return find_role(sample, named.label, remembered.label, usual, passes);
    };
    std::string spans =
        find_spans({"entities", "spans", "ents", "label", "labels", "annotations"}, holds_spans);
    if (spans.empty() && has_words) {
      const std::string tags = find_spans({"ner_tags", "ner", "tags", "labels", "label"}, is_any_list);
      if (!tags.empty()) return {Annotation::entities, {.text = words, .label = tags}, add_tagged_words};
    }
    // A file, or the start of one, may have no entity at all.
    if (spans.empty() && options.annotation == Annotation::entities) {
      spans = find_spans({"entities", "spans", "ents", "label", "labels"},
                         [](const auto& list) { return list.empty(); });
    }
    if (!spans.empty()) {
      const ReadOptions text_only{Annotation::entities, {.text = named.text, .label = spans}, remembered};
      const Columns chosen = choose_columns(columns, text_only, source).names(columns);
      return {Annotation::entities, {.text = chosen.text, .label = spans}, add_spans};
    }
    if (options.annotation == Annotation::entities) {
      throw InputError(R"({} has no entities: expected "text" with a list "entities", or lists "tokens" and )"
                       R"("ner_tags"; name others with --text-column and --label-column)",
                       source);
    }
  }
  return {Annotation::labels, choose_columns(columns, options, source).names(columns), add_text};
}

}  // namespace

bool looks_like_json(LineReader& lines) {
  std::string start;
  for (size_t ahead = 0; start.size() < 3 && ahead < column_sample_rows && lines.peek(ahead); ++ahead) {
    for (const char byte : std::string_view(*lines.peek(ahead)).substr(0, 100)) {
      if (byte != ' ' && byte != '\t') start += byte;
    }
  }
  return start.starts_with("{\"") || start.starts_with("[{\"");
}

void read_json(LineReader& lines, CorpusBuilder& builder) {
  SampledRecords records(lines);
  if (records.sample.empty()) return;
  const Reading reading = choose_reading(records.sample, builder.options(), lines.source());
  builder.begin_file(lines.source(), reading.annotation, reading.columns);
  records.for_each([&](const JsonRecord& record) { reading.add(record, reading.columns, builder); });
}

}  // namespace clary::data
