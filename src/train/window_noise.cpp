#include "train/window_noise.h"

namespace clary::train {

using data::Field;

WindowNoise::WindowNoise(const models::Config& config)
    : config_(config), fields_(config.table->schema.fields) {
  for (const Field& field : fields_) first_tokens_.push_back(first_tokens_.back() + field.tokens());
}

int WindowNoise::class_at(const models::Sequence& window, size_t cell) const {
  return window.ids[cell] - first_tokens_[cell % fields_.size()];
}

void WindowNoise::set_cell(models::Sequence& window, size_t cell, int token, float value) const {
  window.ids[cell] = first_tokens_[cell % fields_.size()] + token;
  window.values[cell] = value;
}

void WindowNoise::blank_some_cells(models::Sequence& window, Random& random) const {
  const double rate = config_.dropout / 20;
  for (size_t cell = 0; rate > 0 && cell < window.ids.size(); ++cell) {
    if (happens(rate, random) && !fields_[cell % fields_.size()].is_withheld)
      set_cell(window, cell, happens(0.5, random) ? Field::missing_class : Field::unknown_class);
  }
}

void WindowNoise::blur_numbers(models::Sequence& window, Random& random) const {
  // With fewer, the number is a count or a code, whose exact value matters.
  constexpr size_t fewest_edges = 20;
  for (size_t index = 0; config_.dropout > 0 && index < fields_.size(); ++index) {
    const Field& field = fields_[index];
    if (field.kind != Field::Kind::number || field.edges.size() < fewest_edges) continue;
    const float draw = random.symmetric();
    const float shift = 0.8F * config_.dropout * (draw + random.symmetric());
    for (size_t cell = index; cell < window.ids.size(); cell += fields_.size()) {
      if (class_at(window, cell) <= Field::unknown_class) continue;
      const float value = window.values[cell] + shift;
      // The bin strays further, which makes neighbouring bins alike.
      const float stray = value + 3 * config_.dropout * random.symmetric();
      set_cell(window, cell, field.class_of(field.cell_with(stray)), value);
    }
  }
}

void WindowNoise::hide_at_times(models::Sequence& window, std::span<const size_t> fields,
                                Random& random) const {
  if (config_.dropout == 0 || happens(0.5, random)) return;
  for (const size_t field : fields) {
    for (size_t cell = field; cell < window.ids.size(); cell += fields_.size())
      set_cell(window, cell, Field::missing_class);
  }
}

}  // namespace clary::train
