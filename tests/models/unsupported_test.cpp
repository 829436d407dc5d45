#include "models/unsupported.h"

#include <gtest/gtest.h>

#include <map>

#include "models/model.h"

namespace clary::models {
namespace {

using Files = std::map<std::string, std::string>;

// Tries a bare encoder that has no weights, with these settings and files added.
bool is_unsupported(const json::object& settings, const Files& files = {}, std::optional<Task> task = {}) {
  json::object config{{"model_type", "bert"},   {"vocab_size", 8},          {"hidden_size", 8},
                      {"num_hidden_layers", 1}, {"num_attention_heads", 1}, {"intermediate_size", 8}};
  for (const auto& [key, value] : settings) config[key] = value;
  const TemporaryDirectory folder;
  write_file(folder.path() / "config.json", to_json(config));
  write_file(folder.path() / "vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\n");
  for (const auto& [name, text] : files) write_file(folder.path() / name, text);
  try {
    Model::load(ModelSource(folder.path()), {}, Model::Keep::packed_only, task);
  } catch (const UnsupportedModel&) {
    return true;
  } catch (const InputError&) {
    return false;
  }
  throw Error("a model with no weights was loaded");
}

TEST(UnsupportedModel, IsAModelThatOnlyTheEngineCannotRun) {
  EXPECT_TRUE(is_unsupported({{"model_type", "mpnet"}}));
  EXPECT_TRUE(is_unsupported({{"hidden_act", "silu"}}));
  EXPECT_TRUE(is_unsupported({{"position_embedding_type", "relative_key"}}));
  EXPECT_TRUE(is_unsupported({{"architectures", json::array{"BertForQuestionAnswering"}}}));
  EXPECT_TRUE(is_unsupported({}, {}, Task::text_ranking));
  EXPECT_TRUE(is_unsupported({}, {{"pytorch_model.bin", ""}}));
  EXPECT_TRUE(
      is_unsupported({}, {{"tokenizer_config.json", R"({"tokenizer_class": "BertJapaneseTokenizer"})"}}));
  EXPECT_TRUE(is_unsupported({}, {{"modules.json", R"([{"type": "sentence_transformers.models.Transformer"},
                                                       {"type": "sentence_transformers.models.LSTM"}])"}}));
}

TEST(UnsupportedModel, IsNotADamagedOne) {
  EXPECT_FALSE(is_unsupported({}));
  EXPECT_FALSE(is_unsupported({{"hidden_size", -1}}));
  EXPECT_FALSE(is_unsupported({}, {{"model.safetensors", "cut short"}}));
  EXPECT_FALSE(is_unsupported({}, {{"tokenizer.json", "{"}}));
  EXPECT_FALSE(is_unsupported({}, {{"modules.json", "[7]"}}));
}

}  // namespace
}  // namespace clary::models
