#include "text/tokenizer.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/unicode.h"
#include "text/characters.h"
#include "text/description.h"
#include "text/fields.h"
#include "text/normalizer.h"
#include "text/post_processor.h"
#include "text/pre_tokenizer.h"
#include "text/unsupported.h"

namespace clary::text {
namespace {

// Positions are 32 bits wide, and normalization can lengthen a text elevenfold.
constexpr size_t max_text_bytes = size_t{128} << 20;

std::unique_ptr<SubwordModel> make_model(const Description& description, const Vocabulary& vocabulary,
                                         bool byte_level) {
  const auto type = required<std::string>(description.model, "type");
  if (type == "BPE" && byte_level) return make_byte_pair(description, vocabulary);
  if (type == "WordPiece" && !byte_level) return make_word_piece(description, vocabulary);
  if (type == "Unigram" && !byte_level) return make_unigram(description, vocabulary);
  throw UnsupportedTokenizer("the model {} {} the ByteLevel pre-tokenizer is not supported", type,
                             byte_level ? "with" : "without");
}

// Calls `on_added` for each added token and `on_text` for each stretch between them, in order.
template <class OnAdded, class OnText>
void split_at_added_tokens(AlignedText text, const AddedTokenFinder& finder, const OnAdded& on_added,
                           const OnText& on_text) {
  uint32_t done = 0;
  for (const Subword& added : finder.find_all(text.bytes)) {
    if (done < added.range.begin) on_text(text.slice({done, added.range.begin}));
    on_added(text, added);
    done = added.range.end;
  }
  if (done < text.size()) on_text(done == 0 ? std::move(text) : text.slice({done, text.size()}));
}

Token locate(const AlignedText& text, const Subword& subword) {
  return {subword.id, text.origins[subword.range.begin], text.origins[subword.range.end - 1] + 1};
}

}  // namespace

struct Tokenizer::Pipeline {
  explicit Pipeline(Description description)
      : vocabulary(std::move(description.pieces)),
        normalizer(description.normalizers),
        pre_tokenizer(description.pre_tokenizers),
        model(make_model(description, vocabulary, pre_tokenizer.byte_level())),
        extra_pieces(register_added_tokens(description.added_tokens)),
        post_processor(description.post_processors, size()) {}

  int size() const { return vocabulary.size() + extra_pieces.size(); }

  std::string spelling_of(const AddedToken& token) const {
    AlignedText spelling(token.content);
    if (token.normalized) normalizer(spelling);
    return std::move(spelling.bytes);
  }

  // Returns those that the vocabulary lacks, which take the ids after it.
  StringTable register_added_tokens(std::span<const AddedToken> listed) {
    StringTable extra;
    std::map<std::string_view, AddedToken> tokens;
    for (const AddedToken& token : listed) {
      if (token.content.empty()) continue;
      const auto earlier = tokens.find(token.content);
      int32_t id = earlier == tokens.end() ? vocabulary.find(token.content) : *earlier->second.id;
      if (id == no_id) {
        id = vocabulary.size() + extra.size();
        if (token.id.value_or(id) != id) {
          throw InputError("the added token \"{}\" has id {}, but the next free id is {}", token.content,
                           *token.id, id);
        }
        extra.push_back(spelling_of(token));
      }
      (tokens[token.content] = token).id = id;
    }
    for (const auto& [content, token] : tokens) {
      (token.normalized ? normalized_added : verbatim_added).add(spelling_of(token), token);
    }
    return extra;
  }

  void append_added(const AlignedText& text, const Subword& added, std::vector<Token>& tokens) const {
    Token& token = tokens.emplace_back(locate(text, added));
    if (!post_processor.trims_offsets()) return;
    const Range leading{added.range.begin, after_leading_space(text.bytes, added.range)};
    const Range trailing{before_trailing_space(text.bytes, added.range), added.range.end};
    post_processor.trim_offsets(token, count_code_points(leading.of(text.bytes)),
                                count_code_points(trailing.of(text.bytes)), tokens.size() == 1);
  }

  void append_words(const Words& words, std::vector<Token>& tokens) const {
    std::vector<Subword> subwords;
    subwords.reserve(2 * words.ranges.size());
    model->encode(words.text.bytes, words.ranges, subwords);
    if (tokens.empty()) tokens.reserve(subwords.size());
    for (const Subword& subword : subwords) {
      Token& token = tokens.emplace_back(locate(words.text, subword));
      if (!post_processor.trims_offsets()) continue;
      // Of all white space, a byte-level piece gives up only plain spaces.
      const std::string_view bytes = subword.range.of(words.text.bytes);
      post_processor.trim_offsets(token, std::min(bytes.find_first_not_of(' '), bytes.size()),
                                  bytes.size() - (bytes.find_last_not_of(' ') + 1), tokens.size() == 1);
    }
  }

  Vocabulary vocabulary;
  Normalizer normalizer;
  PreTokenizer pre_tokenizer;
  std::unique_ptr<SubwordModel> model;
  AddedTokenFinder verbatim_added;
  AddedTokenFinder normalized_added;
  StringTable extra_pieces;
  PostProcessor post_processor;
};

Tokenizer::Tokenizer(const fs::path& model_folder, bool lowers_case_first) {
  try {
    Description description = describe_tokenizer(model_folder);
    if (lowers_case_first)
      description.normalizers.insert(description.normalizers.begin(), json::object{{"type", "Lowercase"}});
    pipeline_ = std::make_unique<Pipeline>(std::move(description));
  } catch (const UnsupportedTokenizer& error) {
    throw UnsupportedTokenizer("cannot use the tokenizer in {}: {}", model_folder.string(), error.what());
  } catch (const InputError& error) {
    throw InputError("cannot use the tokenizer in {}: {}", model_folder.string(), error.what());
  }
}

Tokenizer::Tokenizer(Tokenizer&&) noexcept = default;
Tokenizer::~Tokenizer() = default;

std::span<const std::string_view> Tokenizer::file_names() {
  static constexpr auto names = std::to_array<std::string_view>(
      {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "vocab.txt",
       "vocab.json", "merges.txt", "sentencepiece.bpe.model"});
  return names;
}

std::vector<Token> Tokenizer::tokenize(std::string_view text) const {
  if (text.size() > max_text_bytes) {
    throw InputError("a text of {} bytes is too long; the limit is {}", text.size(), max_text_bytes);
  }
  const Pipeline& pipeline = *pipeline_;
  std::vector<Token> tokens;
  const auto on_added = [&](const AlignedText& whole, const Subword& added) {
    pipeline.append_added(whole, added, tokens);
  };
  split_at_added_tokens(AlignedText(text), pipeline.verbatim_added, on_added, [&](AlignedText stretch) {
    pipeline.normalizer(stretch);
    split_at_added_tokens(std::move(stretch), pipeline.normalized_added, on_added, [&](AlignedText plain) {
      pipeline.append_words(pipeline.pre_tokenizer(std::move(plain)), tokens);
    });
  });
  return tokens;
}

std::vector<Token> Tokenizer::frame(std::span<const Token> text) const {
  return pipeline_->post_processor.frame(std::array{text});
}

std::vector<Token> Tokenizer::frame(std::span<const Token> first, std::span<const Token> second) const {
  return pipeline_->post_processor.frame(std::array{first, second});
}

int Tokenizer::special_token_count(bool pair) const {
  return pipeline_->post_processor.special_token_count(pair);
}

int Tokenizer::vocabulary_size() const { return pipeline_->size(); }

std::string_view Tokenizer::piece(int32_t id) const {
  if (id < 0 || id >= vocabulary_size()) throw Error("no token has id {}", id);
  const Vocabulary& vocabulary = pipeline_->vocabulary;
  return id < vocabulary.size() ? vocabulary.piece(id) : pipeline_->extra_pieces[id - vocabulary.size()];
}

int32_t Tokenizer::unknown_id() const { return pipeline_->model->unknown_id(); }

bool Tokenizer::marks_subwords() const { return pipeline_->model->marks_subwords(); }

}  // namespace clary::text
