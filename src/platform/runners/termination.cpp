#include "platform/runners/termination.h"

#include <algorithm>
#include <csignal>
#include <fstream>
#include <map>
#include <string>

#include "base/files.h"

namespace clary::platform {
namespace {

struct Member {
  pid_t parent = 0;
  bool handles_signal = false;
  // A shell's trap runs only after its child has ended, so a shell cannot be waited for.
  bool is_shell = false;
};

using Members = std::map<pid_t, Member>;

// Every living process but the first.
Members read_members() {
  Members members;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    const pid_t id = std::atoi(entry.path().filename().c_str());
    std::error_code has_ended;
    const std::string program = fs::read_symlink(entry.path() / "exe", has_ended).filename();
    if (id <= 1 || has_ended == std::errc::no_such_file_or_directory) continue;
    Member& member = members[id] = {.is_shell = program == "sh" || program == "bash" || program == "dash" ||
                                                program == "zsh"};
    std::ifstream status(entry.path() / "status");
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("PPid:")) member.parent = std::stoi(line.substr(5));
      if (line.starts_with("SigCgt:"))
        member.handles_signal = (std::stoull(line.substr(7), nullptr, 16) >> (SIGTERM - 1) & 1) != 0;
    }
  }
  return members;
}

template <class Predicate>
bool has_ancestor(const Members& members, pid_t id, const Predicate& predicate) {
  for (auto above = members.find(members.at(id).parent); above != members.end();
       above = members.find(above->second.parent)) {
    if (predicate(above->first, above->second)) return true;
  }
  return false;
}

}  // namespace

Termination::Termination() {
  const Members members = read_members();
  const auto manages_children = [](pid_t, const Member& member) {
    return member.handles_signal && !member.is_shell;
  };
  for (const auto& [id, member] : members) {
    present_at_start_.insert(id);
    if (!member.handles_signal || has_ancestor(members, id, manages_children)) continue;
    kill(id, SIGTERM);
    signalled_.insert(id);
    if (!member.is_shell) awaited_.insert(id);
  }
  advance();
}

void Termination::advance() {
  const Members members = read_members();
  if (std::ranges::any_of(awaited_, [&](pid_t id) { return members.contains(id); })) return;
  const auto is_cleaning_up = [&](pid_t id, const Member& member) {
    return member.handles_signal && signalled_.contains(id);
  };
  for (const auto& [id, member] : members) {
    // What a trap starts is its way of saving.
    if (!present_at_start_.contains(id) && has_ancestor(members, id, is_cleaning_up)) continue;
    if (signalled_.insert(id).second) kill(id, SIGTERM);
  }
}

}  // namespace clary::platform
