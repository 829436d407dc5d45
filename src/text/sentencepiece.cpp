#include "text/sentencepiece.h"

#include <protozero/pbf_reader.hpp>

#include "base/base64.h"
#include "base/error.h"
#include "base/unicode.h"
#include "text/unsupported.h"

namespace clary::text {
namespace {

using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

// Field numbers and enum values of sentencepiece_model.proto.
enum ModelField { model_pieces = 1, model_trainer = 2, model_normalizer = 3 };
enum PieceField { piece_text = 1, piece_score = 2, piece_type = 3 };
enum PieceType { control_piece_type = 3, user_defined_piece_type = 4 };
constexpr int trainer_model_type = 3;
constexpr int unigram_model_type = 1;
constexpr int normalizer_charsmap = 2;

// SentencePiece's own <unk>, <s> and </s>, which XLM-R replaces.
constexpr int reserved_pieces = 3;

void add_piece(Description& description, std::string_view piece, double score) {
  description.pieces.push_back(piece);
  description.scores.push_back(score);
}

void read_piece(pbf_reader message, Description& description) {
  std::string_view text;
  float score = 0;
  int type = 0;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case protozero::tag_and_type(piece_text, Wire::length_delimited): {
        const protozero::data_view view = message.get_view();
        text = {view.data(), view.size()};
        break;
      }
      case protozero::tag_and_type(piece_score, Wire::fixed32):
        score = message.get_float();
        break;
      case protozero::tag_and_type(piece_type, Wire::varint):
        type = message.get_enum();
        break;
      default:
        message.skip();
    }
  }
  require_utf8(text, "a piece of the SentencePiece model");
  add_piece(description, text, score);
  if (type == control_piece_type || type == user_defined_piece_type) {
    description.added_tokens.push_back({.content = std::string(text)});
  }
}

void read_model(const pbf_reader& model, Description& description) {
  pbf_reader specs = model;
  if (!specs.next(model_trainer, Wire::length_delimited)) throw protozero::end_of_buffer_exception();
  pbf_reader trainer = specs.get_message();
  if (trainer.next(trainer_model_type, Wire::varint) && trainer.get_enum() != unigram_model_type) {
    throw UnsupportedTokenizer("only SentencePiece models of the Unigram type are supported");
  }
  if (!specs.next(model_normalizer, Wire::length_delimited)) throw protozero::end_of_buffer_exception();
  pbf_reader normalizer = specs.get_message();
  const std::string charsmap =
      normalizer.next(normalizer_charsmap, Wire::length_delimited) ? normalizer.get_bytes() : "";
  if (!charsmap.empty()) {
    description.normalizers.push_back(
        {{"type", "Precompiled"}, {"precompiled_charsmap", encode_base64(charsmap)}});
  }

  pbf_reader pieces = model;
  for (int index = 0; pieces.next(model_pieces, Wire::length_delimited); ++index) {
    index < reserved_pieces ? pieces.skip() : read_piece(pieces.get_message(), description);
  }
}

}  // namespace

Description read_xlm_roberta_sentencepiece(const fs::path& path) {
  const MappedFile file(path);
  Description description{.model = {{"type", "Unigram"}, {"unk_id", 3}}};
  for (const char* piece : {"<s>", "<pad>", "</s>", "<unk>"}) add_piece(description, piece, 0);
  try {
    read_model(pbf_reader(file.bytes().data(), file.bytes().size()), description);
  } catch (const protozero::exception&) {
    throw InputError("{} is cut short or is not a SentencePiece model", path.filename().string());
  }
  add_piece(description, "<mask>", 0);
  return description;
}

}  // namespace clary::text
