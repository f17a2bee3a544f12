// When a job's script calls mpirun, that call is a job of its own inside this one: the caller is its leader, this job's
// leader is its broker, and its agents are our guests.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "launcher/agent/rank_command.hpp"
#include "launcher/os/socket.hpp"
#include "launcher/wire/link.hpp"
#include "rank_mapper/core_book.hpp"

namespace muster::agent {

class Guests {
 public:
  /// `on_end` is called when a guest agent has gone.
  Guests(os::EventLoop& loop, wire::Link& leader, const JobContext& context, rank_mapper::Topology cpus,
         os::Callback on_end);

  /// The scratch folder that guests get: that of this host's first node.
  void set_scratch(std::string folder) { scratch_ = std::move(folder); }
  void set_work_folder(std::string folder) { work_folder_ = std::move(folder); }

  void reply(const wire::CallMessage& message);
  void start(wire::StartGuest& request, const std::map<uint32_t, os::Command>& nodes);
  bool empty() const { return agents_.empty(); }

 private:
  struct Guest {
    std::unique_ptr<wire::Link> link;
    rank_mapper::CpuList taken;
    std::vector<std::string> gpus;
    std::string failure;
  };

  void accept(os::Fd connection);
  std::vector<std::string> least_used_gpus(size_t count) const;
  void ended(uint64_t call);

  os::EventLoop& loop_;
  wire::Link& leader_;
  const JobContext& context_;
  rank_mapper::CoreBook cores_;
  os::Callback on_end_;
  std::string scratch_;
  std::string work_folder_;
  std::map<uint64_t, wire::Link> callers_;
  uint64_t next_caller_ = 0;
  std::map<uint64_t, Guest> agents_;
  os::Acceptor acceptor_;
};

}  // namespace muster::agent
