// Times the engine for the benchmarks. For each line on standard input, prints a median in milliseconds:
//   shape SECONDS BATCH TOKENS     one forward pass
//   texts SECONDS AT_A_TIME FILE   tokenizing and scoring all of a file's texts
#include <algorithm>
#include <iostream>

#include "models/model.h"

namespace clary {
namespace {

template <class Action>
double median_milliseconds(double seconds, const Action& action) {
  std::vector<double> times;
  for (const Stopwatch total; times.empty() || total.seconds() < seconds;) {
    const Stopwatch pass;
    action();
    times.push_back(1000 * pass.seconds());
  }
  std::ranges::sort(times);
  return (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
}

double time_shape(const models::Model& model, double seconds, int batch, int tokens) {
  Random random(0);
  std::vector<int> ids(tokens);
  std::vector<models::Encoded> inputs;
  for (int i = 0; i < batch; ++i) {
    for (int& id : ids) id = static_cast<int>(random.next() % model.config.vocabulary_size);
    const int rows = model.config.task == models::Task::token_classification ? tokens : 1;
    inputs.push_back({{models::Sequence{.ids = ids, .scored = rows}}});
  }
  const std::vector<models::Piece> pieces = pieces_of(inputs);
  return median_milliseconds(seconds, [&] { model.score(pieces); });
}

double time_texts(const models::Model& model, double seconds, size_t at_a_time, const fs::path& file) {
  const std::vector<data::Example> texts =
      data::read_corpus(file, {.annotation = data::Annotation::none}).examples;
  return median_milliseconds(seconds, [&] {
    std::vector<models::Encoded> inputs;
    for (const data::Example& text : texts) {
      inputs.push_back(model.encode(text));
      if (inputs.size() < at_a_time && &text != &texts.back()) continue;
      model.score_all(inputs);
      inputs.clear();
    }
  });
}

}  // namespace
}  // namespace clary

int main(int argc, char** argv) try {
  using namespace clary;
  if (argc < 2) throw std::runtime_error("usage: time_engine MODEL [fp32]");
  const auto model = models::Model::load(models::ModelSource(argv[1]),
                                         argc > 2 ? std::optional(nn::Precision::fp32) : std::nullopt);
  double seconds = 0;
  int count = 0;
  for (std::string kind, rest; std::getline(std::cin >> kind >> seconds >> count >> std::ws, rest);) {
    std::cout << (kind == "shape" ? time_shape(*model, seconds, count, std::stoi(rest))
                                  : time_texts(*model, seconds, count, rest))
              << '\n'
              << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
