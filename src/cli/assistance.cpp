#include "cli/assistance.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "cli/terminal.h"

namespace clary::cli {
namespace {

// Bash's own file names come in when there is no other candidate.
constexpr std::string_view bash_script =
    R"(_clary() { COMPREPLY=($("${COMP_WORDS[0]}" complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)); }
complete -o default -F _clary clary)";
constexpr std::string_view zsh_script = R"(_clary() {
  local found=($("${words[1]}" complete -- "${(@)words[2,CURRENT]}" 2>/dev/null))
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _clary clary)";

// Its options if `word` looks like one, and otherwise its subcommands.
std::vector<std::string> names_in(const CLI::App& command, std::string_view word) {
  std::vector<std::string> names;
  if (word.starts_with('-')) {
    for (const CLI::Option* option : command.get_options()) {
      for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    }
    return names;
  }
  for (const CLI::App* inner : command.get_subcommands({})) {
    if (!inner->get_group().empty()) names.push_back(inner->get_name());
  }
  return names;
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : from) {
    size_t diagonal = costs[0]++;
    for (size_t i = 0; i < to.size(); ++i)
      diagonal = std::exchange(
          costs[i + 1], std::min({costs[i] + 1, costs[i + 1] + 1, diagonal + (letter == to[i] ? 0 : 1)}));
  }
  return costs.back();
}

// CLI11 keeps a choice's values only as text, such as "TEXT:{bf16,fp32}".
std::vector<std::string> choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const size_t brace = type.find('{');
  if (brace == std::string::npos) return {};
  return CLI::detail::split(type.substr(brace + 1, type.rfind('}') - brace - 1), ',');
}

void print_candidates(const CLI::App& app, std::vector<std::string> words) {
  // Bash makes three words of --option=value.
  if (!words.empty() && words.back() == "=") words.emplace_back();
  std::erase(words, "=");
  if (words.empty()) return;
  const CLI::App* command = &app;
  const CLI::Option* waiting = nullptr;
  for (const std::string& word : std::span(words).first(words.size() - 1)) {
    if (waiting == nullptr && !word.starts_with('-') &&
        std::ranges::count(names_in(*command, word), word) > 0)
      command = command->get_subcommand(word);
    const CLI::Option* option = word.starts_with("--") ? command->get_option_no_throw(word) : nullptr;
    waiting = option != nullptr && option->get_items_expected_max() > 0 ? option : nullptr;
  }
  for (const std::string& name :
       waiting != nullptr ? choices_of(*waiting) : names_in(*command, words.back())) {
    if (name.starts_with(words.back())) print_line(name);
  }
}

}  // namespace

std::string suggestions_for(const CLI::App& app) {
  const CLI::App* command = &app;
  while (!command->get_subcommands().empty()) command = command->get_subcommands().front();
  std::string lines;
  for (const std::string& given : app.remaining(true)) {
    const std::string word = given.substr(0, given.find('='));
    if (word == "help") return "There is no help; did you mean --help?\n";
    const auto distance = [&](const std::string& name) {
      return word.size() > 3 && name.starts_with(word) ? 1 : edit_distance(word, name);
    };
    const std::vector<std::string> names = names_in(*command, word);
    const auto nearest = std::ranges::min_element(names, {}, distance);
    if (nearest != names.end() && *nearest != word &&
        distance(*nearest) <= std::min<size_t>(2, word.size() / 2))
      lines += fmt::format("There is no {}; did you mean {}?\n", printable(word), *nearest);
  }
  return lines;
}

void add_completion(CLI::App& app) {
  const auto shell = std::make_shared<std::string>();
  CLI::App& command =
      *app.add_subcommand("completion", "Print the script that completes clary's commands in a shell");
  command.footer("Example: source <(clary completion bash)");
  command.add_option("SHELL", *shell)->required()->check(CLI::IsMember({"bash", "zsh"}));
  command.callback([shell] { print_line(*shell == "bash" ? bash_script : zsh_script); });
  app.add_subcommand("complete")->group("")->allow_extras()->callback([&app] {
    print_candidates(app, literal_arguments);
  });
}

}  // namespace clary::cli
