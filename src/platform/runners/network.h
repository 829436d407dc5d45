#pragma once

#include <list>
#include <string>
#include <vector>

#include "base/process.h"

namespace clary::platform {

// The network of one job's hosts. A private one gives each host a namespace with its own ports,
// joined by a bridge, and needs no privileges. It ends with this object.
class JobNetwork {
 public:
  enum class Kind {
    // The machine's own, for a single host.
    shared,
    // Reaches the outside, and the machine's loopback, through slirp4netns.
    routed,
    isolated,
  };

  JobNetwork(Kind kind, int hosts);

  bool is_private() const { return kind_ != Kind::shared; }
  std::string interface_name() const { return is_private() ? "eth0" : "lo"; }
  std::string address_of(int host) const;

  // `usual` on a private network; otherwise one that is free now.
  int port_for(int usual) const;

  // Goes before a command, to run it on that host.
  std::vector<std::string> entry_command(int host) const;

  // A URL or a list of them, with the machine's loopback spelled as the hosts reach it.
  std::string translate(std::string text) const;
  // Empty when the machine's own file applies.
  std::string resolv_conf() const;

 private:
  const Process& hold_namespace(std::vector<std::string> command);
  void connect_to_outside(const Process& hub);

  Kind kind_;
  // Closing it ends every helper.
  Pipe lifeline_;
  std::list<Process> helpers_;
  std::vector<pid_t> hosts_;
};

}  // namespace clary::platform
