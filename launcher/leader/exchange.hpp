#pragma once

#include <list>
#include <map>
#include <set>

#include "launcher/leader/hosts.hpp"
#include "launcher/leader/monitor.hpp"
#include "launcher/leader/tree.hpp"

namespace muster::leader {

/// A question's sender, to whom its answer goes.
struct Asker {
  size_t host = 0;
  uint64_t question = 0;
};

void send_answer(const Hosts& hosts, const Asker& asker, const mpi::Answer& answer);
mpi::Answer refusal();

/// Answers what MPI libraries ask across hosts: gathers, the on-demand modex and published names.
class Exchange {
 public:
  Exchange(os::EventLoop& loop, const Hosts& hosts, Tree& tree, const Monitor& monitor)
      : loop_(loop), hosts_(hosts), tree_(tree), monitor_(monitor) {}

  void take(const Asker& asker, const mpi::Question& question);

  /// From the host that a fetch was passed on to.
  void take(const wire::Answer& answer);

 private:
  struct Gather {
    size_t host_count = 0;
    /// Those that have asked, and their questions.
    std::vector<size_t> hosts;
    std::vector<uint64_t> questions;
    std::string data;
  };
  struct Name {
    mpi::Entry entry;
    bool once = false;
  };
  struct Lookup {
    explicit Lookup(os::EventLoop& loop) : deadline(loop) {}
    Asker asker;
    mpi::Lookup wanted;
    os::Timer deadline;
  };

  bool exists(const mpi::Process& process) const;
  void gather(const Asker& asker, const mpi::Gather& gather);
  void fetch(const Asker& asker, const mpi::Question& question);
  void publish(const Asker& asker, const mpi::Publish& publish);
  void lookup(const Asker& asker, const mpi::Lookup& wanted);
  bool answer_if_published(const Asker& asker, const mpi::Lookup& wanted);

  os::EventLoop& loop_;
  const Hosts& hosts_;
  Tree& tree_;
  const Monitor& monitor_;
  std::map<std::string, Gather> gathers_;
  std::map<uint64_t, Asker> fetches_;
  uint32_t next_number_ = 1;
  std::map<std::string, Name> names_;
  std::list<Lookup> lookups_;
};

}  // namespace muster::leader
