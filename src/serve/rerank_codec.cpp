#include <algorithm>
#include <array>
#include <numeric>

#include "base/unicode.h"
#include "serve/codec.h"

namespace clary::serve {
namespace {

using models::ScoreFunction;

void refuse_unknown_fields(const json::object& fields) {
  constexpr auto known =
      std::to_array<std::string_view>({"query", "texts", "documents", "top_n", "raw_scores", "return_text",
                                       "return_documents", "truncate", "model"});
  for (const auto& [key, value] : fields) {
    const bool is_usual_direction = key == "truncation_direction" && (value == "Right" || value == "right");
    if (value.is_null() || is_usual_direction ||
        std::ranges::find(known, std::string_view(key)) != known.end())
      continue;
    throw InputError(
        "\"{}\" is not supported; ranking takes query, texts or documents, top_n, raw_scores, return_text or "
        "return_documents, and truncate",
        key);
  }
}

std::string_view text_of(const json::value& document) {
  const json::value* text = document.is_object() ? document.get_object().if_contains("text") : &document;
  if (text == nullptr || !text->is_string())
    throw InputError(R"(a document must be a string or {{"text": ...}})");
  return text->get_string();
}

class RerankCodec : public Codec {
 public:
  RerankCodec(const models::Model& served, const json::object& fields)
      : Codec(served),
        names_documents_(fields.contains("documents")),
        model_name_(json_member<std::string>(fields, "model").value_or("")),
        top_n_(json_member<int64_t>(fields, "top_n").value_or(INT64_MAX)),
        function_(ranking_score_function(served.config)) {
    refuse_unknown_fields(fields);
    const std::string query = json_member<std::string>(fields, "query").value_or("");
    if (trim(query).empty()) throw InputError("\"query\" is missing or empty");
    const json::value* documents = fields.if_contains(names_documents_ ? "documents" : "texts");
    if (documents == nullptr || !documents->is_array() || (names_documents_ && fields.contains("texts")))
      throw InputError(R"(give the texts to rank as one list, "texts" or "documents")");
    require_room_for(documents->get_array().size());
    if (top_n_ < 1) throw InputError("\"top_n\" must be at least 1");
    if (const std::optional<bool> raw = json_member<bool>(fields, "raw_scores"))
      function_ = *raw ? ScoreFunction::none : ScoreFunction::sigmoid;
    const bool returns_texts = json_member<bool>(fields, "return_text").value_or(false) ||
                               json_member<bool>(fields, "return_documents").value_or(false);
    const bool may_be_cut = json_member<bool>(fields, "truncate").value_or(true);

    const std::vector<text::Token> query_tokens = model.tokenizer->tokenize(query);
    for (const json::value& document : documents->get_array()) {
      const std::string_view text = text_of(document);
      const std::vector<text::Token> tokens = model.tokenizer->tokenize(text);
      keep(encode_tokens(model.config, *model.tokenizer, query_tokens, tokens), may_be_cut);
      if (returns_texts) texts_.emplace_back(text);
    }
  }

  net::Response respond() const override {
    std::vector<size_t> order(encoded.size());
    std::iota(order.begin(), order.end(), 0);
    // By logit, since the sigmoid rounds high ones to the same score.
    std::ranges::stable_sort(order, std::greater(),
                             [&](size_t index) { return model.logits(encoded[index])[0]; });
    order.resize(std::min(top_n_, std::ssize(order)));
    json::array results;
    for (const size_t index : order) {
      json::object result{{"index", index}};
      result[names_documents_ ? "relevance_score" : "score"] =
          json_number(scores_of(model.logits(encoded[index]), function_)[0]);
      if (!texts_.empty())
        (names_documents_ ? result["document"].emplace_object() : result)["text"] = texts_[index];
      results.emplace_back(std::move(result));
    }
    if (!names_documents_) return {200, "application/json", to_json(std::move(results))};
    json::object answer{{"model", model_name_}, {"usage", json::object{{"total_tokens", token_count()}}}};
    answer["results"] = std::move(results);
    return {200, "application/json", to_json(std::move(answer))};
  }

 private:
  // Cohere's and Jina's shape.
  bool names_documents_;
  std::string model_name_;
  int64_t top_n_;
  ScoreFunction function_;
  // Empty unless they are to be returned.
  std::vector<std::string> texts_;
};

}  // namespace

std::unique_ptr<Codec> read_rerank_request(const models::Model& model, const json::object& fields) {
  if (!model.config.ranks())
    throw InputError(
        "this model cannot rank; that needs a cross-encoder, which gives one score for a pair of texts");
  return std::make_unique<RerankCodec>(model, fields);
}

}  // namespace clary::serve
