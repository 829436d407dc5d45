#include <algorithm>
#include <bit>

#include "base/base64.h"
#include "serve/codec.h"
#include "serve/vectors.h"

namespace clary::serve {
namespace {

// Some clients send the ids of OpenAI's own tokenizer, which would embed as nonsense. This model's
// are known by the special tokens around them, which are taken off.
std::vector<text::Token> tokens_of(const json::array& ids, const text::Tokenizer& tokenizer) {
  const std::vector<text::Token> frame = tokenizer.frame({});
  const auto is_known = [&](const json::value& id) {
    return id.is_int64() && id.get_int64() >= 0 && id.get_int64() < tokenizer.vocabulary_size();
  };
  if (frame.size() != 2 || ids.size() < 2 || !std::ranges::all_of(ids, is_known) ||
      ids.front() != frame[0].id || ids.back() != frame[1].id) {
    throw InputError(
        "token ids must be this model's own, with its special tokens, as `clary tokenize` prints them. Send "
        "text instead; in LangChain, set check_embedding_ctx_length=False.");
  }
  std::vector<text::Token> tokens;
  for (size_t i = 1; i + 1 < ids.size(); ++i) tokens.push_back({static_cast<int32_t>(ids[i].get_int64())});
  return tokens;
}

class EmbeddingsCodec : public Codec {
 public:
  EmbeddingsCodec(const models::Model& served, const json::object& fields)
      : Codec(served), model_name_(json_member<std::string>(fields, "model").value_or("")) {
    const std::string format = json_member<std::string>(fields, "encoding_format").value_or("float");
    if (format != "float" && format != "base64")
      throw InputError(R"("encoding_format" is "{}", but must be float or base64)", format);
    in_base64_ = format == "base64";

    json::object rest;
    for (const auto& [key, value] : fields) {
      if (key != "input" && key != "model" && key != "encoding_format" && key != "user") rest[key] = value;
    }
    parameters_ = parse_parameters(rest, model.config, plain_parameters(model.config));
    if (parameters_.encoding.gives_token_vectors())
      throw InputError(R"(this route gives a vector for each text, so "pooling" cannot be none)");

    const json::value* input = fields.if_contains("input");
    if (input == nullptr)
      throw InputError(R"({} must have an "input": a text or a list of texts)", body_name);
    const json::array* list = input->if_array();
    if (list != nullptr && list->empty()) throw InputError("the list of inputs is empty");
    const bool is_one = list == nullptr || list->front().is_number();
    const std::span<const json::value> items = is_one ? std::span(input, 1) : std::span(*list);
    require_room_for(items.size());
    for (const json::value& item : items) keep(encode(item), parameters_.truncation);
  }

  net::Response respond() const override {
    static_assert(std::endian::native == std::endian::little, "the base64 form is little-endian");
    std::string body = R"({"object":"list","data":[)";
    for (size_t i = 0; i < encoded.size(); ++i) {
      body += fmt::format(R"({}{{"object":"embedding","index":{},"embedding":)", i > 0 ? "," : "", i);
      const std::vector<float> vector = sentence_vector(model, encoded[i], parameters_);
      if (in_base64_) {
        body += '"';
        body += encode_base64({reinterpret_cast<const char*>(vector.data()), vector.size() * sizeof(float)});
        body += '"';
      } else {
        append_json(body, vector);
      }
      body += '}';
    }
    body += fmt::format(R"(],"model":{0},"usage":{{"prompt_tokens":{1},"total_tokens":{1}}}}})",
                        to_json(json::value(model_name_)), token_count());
    return {200, "application/json", std::move(body)};
  }

 private:
  models::Encoded encode(const json::value& item) const {
    if (item.is_array()) {
      return encode_tokens(model.config, *model.tokenizer, tokens_of(item.get_array(), *model.tokenizer),
                           std::nullopt, parameters_.encoding);
    }
    if (!item.is_string()) throw InputError("input {} is not a text", encoded.size() + 1);
    if (item.get_string().empty()) throw InputError("the text of input {} is empty", encoded.size() + 1);
    return model.encode({std::string(item.get_string())}, parameters_.encoding);
  }

  std::string model_name_;
  Parameters parameters_;
  bool in_base64_ = false;
};

}  // namespace

std::unique_ptr<Codec> read_embeddings_request(const models::Model& model, const json::object& fields) {
  if (model.config.task != models::Task::feature_extraction) {
    throw InputError("this model runs {}; serve it with --task feature-extraction for embeddings",
                     task_name(model.config.task.value()));
  }
  return std::make_unique<EmbeddingsCodec>(model, fields);
}

}  // namespace clary::serve
