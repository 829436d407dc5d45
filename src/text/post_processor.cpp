#include "text/post_processor.h"

#include <algorithm>
#include <limits>

#include "text/fields.h"
#include "text/unsupported.h"

namespace clary::text {
namespace {

uint8_t type_id(const json::object& fields) {
  const auto type = required<int64_t>(fields, "type_id");
  if (type < 0 || type > std::numeric_limits<uint8_t>::max())
    throw InputError("type_id {} is out of range", type);
  return type;
}

const json::value& id_of_named_token(const json::object& options, std::string_view key) {
  const json::array& name_and_id = array_member(options, key);
  if (name_and_id.size() != 2) throw InputError("expected a token and its id in \"{}\"", key);
  return name_and_id[1];
}

}  // namespace

PostProcessor::PostProcessor(std::span<const json::object> steps, int vocabulary_size)
    : vocabulary_size_(vocabulary_size) {
  int framing_steps = 0;
  for (const json::object& options : steps) {
    const auto type = required<std::string>(options, "type");
    const bool roberta = type == "RobertaProcessing";
    if (type == "TemplateProcessing") {
      single_ = read_template(options, false);
      pair_ = read_template(options, true);
    } else if (roberta || type == "BertProcessing") {
      read_fixed_templates(options, roberta);
    } else if (type != "ByteLevel") {
      throw UnsupportedTokenizer("the post-processor {} is not supported", type);
    }
    if (type != "ByteLevel" && ++framing_steps > 1) {
      throw UnsupportedTokenizer("a second post-processor that adds special tokens, {}, is not supported",
                                 type);
    }
    if ((roberta || type == "ByteLevel") && flag(options, "trim_offsets", true)) {
      trims_offsets_ = true;
      keeps_prefix_space_ = flag(options, "add_prefix_space", true);
    }
  }
}

PostProcessor::Slot PostProcessor::special_slot(const json::value& id, uint8_t type) const {
  if (!id.is_int64() || id.get_int64() < 0 || id.get_int64() >= vocabulary_size_) {
    throw InputError("the special token id {} is outside the vocabulary of {} pieces", to_json(id),
                     vocabulary_size_);
  }
  return {{.id = static_cast<int32_t>(id.get_int64()), .type = type, .special = true}};
}

PostProcessor::Template PostProcessor::read_template(const json::object& options, bool pair) const {
  const std::string_view key = pair ? "pair" : "single";
  Template slots;
  std::string text_names;
  for (const json::value& item : array_member(options, key)) {
    const json::object& slot = as_object(item, key);
    const bool is_text = slot.contains("Sequence");
    const json::object& fields = object_member(slot, is_text ? "Sequence" : "SpecialToken");
    const auto name = required<std::string>(fields, "id");
    if (is_text) {
      slots.push_back({{.type = type_id(fields)}, name == "B"});
      text_names += name;
      continue;
    }
    const json::object& special = object_member(object_member(options, "special_tokens"), name);
    for (const json::value& id : array_member(special, "ids"))
      slots.push_back(special_slot(id, type_id(fields)));
  }
  if (pair ? text_names != "AB" && text_names != "BA" : text_names != "A") {
    throw InputError("the \"{}\" template must hold each text once", key);
  }
  return slots;
}

void PostProcessor::read_fixed_templates(const json::object& options, bool roberta) {
  const Slot start = special_slot(id_of_named_token(options, "cls"), 0);
  const json::value& separator_id = id_of_named_token(options, "sep");
  const Slot separator = special_slot(separator_id, 0);
  const uint8_t second_type = roberta ? 0 : 1;
  pair_ = single_ = {start, Slot{}, separator};
  if (roberta) pair_.push_back(separator);
  pair_.push_back({{.type = second_type}, 1});
  pair_.push_back(special_slot(separator_id, second_type));
}

std::vector<Token> PostProcessor::frame(std::span<const std::span<const Token>> texts) const {
  const Template& slots = texts.size() == 1 ? single_ : pair_;
  size_t size = slots.size();
  for (const std::span<const Token> text : texts) size += text.size();
  std::vector<Token> framed;
  framed.reserve(size);
  for (const Slot& slot : slots) {
    for (const Token& token : slot.token.special ? std::span(&slot.token, 1) : texts[slot.text_index]) {
      framed.emplace_back(token).type = slot.token.type;
    }
  }
  return framed;
}

int PostProcessor::special_token_count(bool pair) const {
  return std::ranges::count_if(pair ? pair_ : single_, [](const Slot& slot) { return slot.token.special; });
}

void PostProcessor::trim_offsets(Token& token, int leading_spaces, int trailing_spaces, bool first) const {
  // A space that the pre-tokenizer put before the text has no width in the original.
  if (keeps_prefix_space_ && leading_spaces == 1 && (first || token.start == 0)) leading_spaces = 0;
  token.start = std::min(token.start + leading_spaces, token.end);
  if (token.end >= trailing_spaces) token.end = std::max(token.end - trailing_spaces, token.start);
}

}  // namespace clary::text
