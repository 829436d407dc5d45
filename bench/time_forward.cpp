// Times the forward pass for forward_pass.py. For each line "SECONDS BATCH TOKENS" on standard
// input, prints the median in milliseconds.
#include <algorithm>
#include <iostream>

#include "models/model.h"

namespace clary {
namespace {

double median_milliseconds(const models::Model& model, double seconds, int batch, int tokens) {
  Random random(0);
  std::vector<int> ids(tokens);
  std::vector<models::Encoded> inputs;
  for (int i = 0; i < batch; ++i) {
    for (int& id : ids) id = static_cast<int>(random.next() % model.config.vocabulary_size);
    const int rows = model.config.task == models::Task::token_classification ? tokens : 1;
    inputs.push_back({{models::Sequence{.ids = ids, .scored = rows}}});
  }
  const std::vector<models::Piece> pieces = pieces_of(inputs);
  std::vector<double> times;
  for (const Stopwatch total; total.seconds() < seconds || times.size() < 3;) {
    const Stopwatch pass;
    model.score(pieces);
    times.push_back(1000 * pass.seconds());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace
}  // namespace clary

int main(int argc, char** argv) try {
  using namespace clary;
  if (argc < 2) throw std::runtime_error("usage: time_forward MODEL [fp32]");
  const auto model = models::Model::load(models::ModelSource(argv[1]),
                                         argc > 2 ? std::optional(nn::Precision::fp32) : std::nullopt);
  double seconds = 0;
  for (int batch = 0, tokens = 0; std::cin >> seconds >> batch >> tokens;) {
    std::cout << median_milliseconds(*model, seconds, batch, tokens) << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
