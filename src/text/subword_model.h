#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "text/aligned_text.h"

namespace clary::text {

struct Description;
class Vocabulary;

struct Subword {
  int32_t id;
  Range range;
};

// Spells words with the pieces of a vocabulary. Thread-safe.
class SubwordModel {
 public:
  virtual ~SubwordModel() = default;

  virtual void encode(std::string_view text, std::span<const Range> words,
                      std::vector<Subword>& subwords) const = 0;
  virtual int32_t unknown_id() const = 0;
  virtual bool marks_subwords() const { return false; }
};

// The vocabulary must outlive the model.
std::unique_ptr<SubwordModel> make_word_piece(const Description& description, const Vocabulary& vocabulary);
std::unique_ptr<SubwordModel> make_byte_pair(const Description& description, const Vocabulary& vocabulary);
std::unique_ptr<SubwordModel> make_unigram(const Description& description, const Vocabulary& vocabulary);

}  // namespace clary::text
