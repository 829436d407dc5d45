#pragma once

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <map>
#include <optional>

#include "base/error.h"
#include "base/files.h"

namespace clary::cli {

// Each adds subcommands, which run as they are parsed and may set the exit code.
void add_engine_commands(CLI::App& app, int& exit_code);
void add_server_commands(CLI::App& app, int& exit_code);
void add_debug_commands(CLI::App& app, int& exit_code);

// CLI11's own range check lets NaN through.
inline CLI::Validator between(double least, double greatest) {
  return {
      [=](std::string& text) {
        // It would read 010 as octal.
        while (text.size() > 1 && text[0] == '0' && std::isdigit(static_cast<unsigned char>(text[1])) != 0)
          text.erase(0, 1);
        char* end = nullptr;
        const double value = std::strtod(text.c_str(), &end);
        return *end == '\0' && value >= least && value <= greatest
                   ? ""
                   : fmt::format("{} is not a number from {} to {}", text, least, greatest);
      },
      ""};
}

template <class T>
CLI::Option* add_number(CLI::App& command, const std::string& name, T& value, double least, double greatest,
                        const std::string& help) {
  return command.add_option(name, value, help)->transform(between(least, greatest));
}

template <class T>
void add_choice(CLI::App& command, const std::string& name, std::optional<T>& value,
                const std::map<std::string, T>& choices, const std::string& help) {
  command
      .add_option_function<std::string>(
          name, [&value, choices](const std::string& chosen) { value = choices.at(chosen); }, help)
      ->check(CLI::IsMember(choices));
}

// What followed -- on the command line of a command that allows extras. CLI11 would hand it to the parent.
inline std::vector<std::string> literal_arguments;

// Of a command that allows extras. CLI11 would split a text such as "[a, b]" into a list.
inline std::vector<std::string> texts_after_options(const CLI::App& command) {
  std::vector<std::string> texts = command.remaining();
  for (const std::string& argument : texts) {
    if (argument.starts_with("--") && argument.find(' ') == std::string::npos)
      throw CLI::ExtrasError({argument});
    if (std::error_code ignored; argument == "-" || (argument.find('.') != std::string::npos &&
                                                     fs::is_regular_file(argument, ignored))) {
      throw InputError("to read the file {0}, pass --input {0}; to take its name as a text, put -- before it",
                       argument);
    }
  }
  texts.insert(texts.end(), literal_arguments.begin(), literal_arguments.end());
  return texts;
}

inline void add_data_folder(CLI::App& command, fs::path& folder) {
  command.add_option("--data-dir", folder,
                     "The server's folder. Default: CLARY_DATA_DIR, or ~/.local/share/clary");
}

}  // namespace clary::cli
