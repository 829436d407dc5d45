#include <fmt/compile.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

#include "base/log.h"
#include "base/unicode.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "serve/vectors.h"

namespace clary::cli {
namespace {

std::vector<data::Example> read_inputs(const TextInputs& inputs, const data::Columns& remembered) {
  if (!inputs.texts.empty()) {
    std::vector<data::Example> examples;
    for (const std::string& text : inputs.texts) {
      require_utf8(text, fmt::format("text {}", examples.size() + 1));
      examples.push_back({text});
    }
    return examples;
  }
  if (inputs.file.empty() && isatty(STDIN_FILENO))
    throw InputError("give some texts, or a file with --input");
  data::ReadOptions reading = inputs.reading;
  reading.annotation = data::Annotation::none;
  reading.preferred_columns = remembered;
  reading.keep_empty_texts = true;
  return data::read_corpus(inputs.file.empty() ? "-" : inputs.file, reading).examples;
}

// A model of pairs takes the command line's texts two at a time.
std::vector<data::Example> paired_up(const std::vector<data::Example>& texts) {
  if (texts.size() % 2 != 0)
    throw InputError("this model was trained on pairs; give the texts two at a time");
  std::vector<data::Example> pairs;
  for (size_t i = 0; i < texts.size(); i += 2) pairs.push_back({texts[i].text, texts[i + 1].text});
  return pairs;
}

void pair_with_query(std::vector<data::Example>& inputs, const std::string& query) {
  require_utf8(query, "--query");
  for (data::Example& input : inputs) {
    if (input.pair)
      throw InputError(
          "the file already has pairs; leave out --query, or name one column with --text-column");
    input.pair = std::exchange(input.text, query);
  }
}

std::string logits_of(const models::Model& model, const models::Encoded& scored) {
  if (!model.config.has_sequence_head()) return serve::rows_as_json(model, scored);
  std::string text;
  serve::append_json(text, model.logits(scored));
  return text;
}

std::string beside_input(const data::Example& input, std::string_view answer) {
  const std::string pair =
      input.pair ? fmt::format(R"("text_pair":{},)", to_json(json::value(*input.pair))) : "";
  return fmt::format(R"({{"text":{},{}"answer":{}}})", to_json(json::value(input.text)), pair, answer);
}

}  // namespace

void tokenize(const TokenizeOptions& options) {
  const text::Tokenizer tokenizer(
      models::ModelSource(options.model, models::ModelSource::Need::tokenizer).folder());
  std::vector<std::string> quoted_pieces(tokenizer.vocabulary_size());
  fmt::memory_buffer line;
  for (const data::Example& input : read_inputs(options.inputs, {})) {
    const std::vector<text::Token> first = tokenizer.tokenize(input.text);
    const std::vector<text::Token> tokens =
        input.pair ? tokenizer.frame(first, tokenizer.tokenize(*input.pair)) : tokenizer.frame(first);
    // Written as text, because building JSON values takes longer than tokenizing.
    line.clear();
    const auto add_list = [&](std::string_view opening, const auto& add_item) {
      line.append(opening);
      for (const text::Token& token : tokens) {
        if (&token != tokens.data()) line.push_back(',');
        add_item(token);
      }
    };
    const fmt::appender end(line);
    add_list(R"({"ids":[)",
             [&](const text::Token& token) { fmt::format_to(end, FMT_COMPILE("{}"), token.id); });
    add_list(R"(],"offsets":[)", [&](const text::Token& token) {
      fmt::format_to(end, FMT_COMPILE("[{},{}]"), token.start, token.end);
    });
    add_list(R"(],"tokens":[)", [&](const text::Token& token) {
      std::string& quoted = quoted_pieces.at(token.id);
      if (quoted.empty()) quoted = to_json(json::value(tokenizer.piece(token.id)));
      line.append(quoted);
    });
    add_list(R"(],"type_ids":[)",
             [&](const text::Token& token) { fmt::format_to(end, FMT_COMPILE("{}"), token.type); });
    line.append(std::string_view("]}"));
    print_line({line.data(), line.size()});
  }
}

void predict(const PredictOptions& options) {
  const auto model = models::Model::load(models::ModelSource(options.model), options.precision,
                                         models::Model::Keep::packed_only, options.task);
  if (model->config.table) return predict_on_table(*model, options);
  if (options.per_entity) throw InputError("--per-entity is for table models");
  const bool embeds = model->config.task == models::Task::feature_extraction;
  if (embeds && (options.logits || options.query))
    throw InputError("this model gives vectors; --logits and --query are for one with a head");
  const serve::Parameters parameters =
      serve::parse_parameters(options.parameters, model->config, serve::plain_parameters(model->config));
  std::vector<data::Example> inputs = read_inputs(options.inputs, model->config.columns);
  const bool from_file = options.inputs.texts.empty();
  if (options.query) {
    pair_with_query(inputs, *options.query);
  } else if (!from_file && model->config.usually_takes_pairs()) {
    inputs = paired_up(inputs);
  }
  if (embeds && options.inputs.reading.columns.pair.empty() && !inputs.empty() && inputs[0].pair)
    throw InputError("the file has two columns of text; name the one to embed with --text-column");

  if (inputs.size() > options.limit) inputs.resize(options.limit);

  // A file's empty rows keep their place in the output.
  const auto is_skipped = [&](const data::Example& input) {
    return from_file && serve::has_empty_text(input);
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!is_skipped(inputs[i])) serve::require_text(inputs[i], i + 1, parameters);
  }
  constexpr size_t inputs_at_a_time = 256;
  Progress progress("predicting", std::ssize(inputs));
  int64_t cut = 0;
  for (size_t first = 0; first < inputs.size(); first += inputs_at_a_time) {
    const auto part = std::span(inputs).subspan(first, std::min(inputs_at_a_time, inputs.size() - first));
    std::vector<models::Encoded> encoded;
    for (const data::Example& input : part)
      encoded.push_back(is_skipped(input) ? models::Encoded{} : model->encode(input, parameters.encoding));
    model->score_all(encoded);
    for (size_t i = 0; i < part.size(); ++i) {
      const std::string answer = is_skipped(part[i]) ? "null"
                                 : options.logits
                                     ? logits_of(*model, encoded[i])
                                     : serve::pipeline_answer(*model, part[i], encoded[i], parameters);
      print_line(options.with_input ? beside_input(part[i], answer) : answer);
      cut += encoded[i].truncated > 0 ? 1 : 0;
    }
    if (!isatty(STDOUT_FILENO)) progress.update(static_cast<int64_t>(first + part.size()));
  }
  if (const auto empty = std::ranges::count_if(inputs, is_skipped))
    log::warning("skipped {} rows with no text; their answer is null", empty);
  if (cut > 0)
    log::warning("{} of {} texts were cut to {} tokens", cut, inputs.size(),
                 max_length_of(model->config, parameters.encoding));
}

}  // namespace clary::cli
