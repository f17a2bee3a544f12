#pragma once

#include <map>
#include <optional>

#include "launcher/agent/session.hpp"
#include "launcher/hardware/hardware.hpp"
#include "launcher/wire/job.pb.h"
#include "launcher/wire/link.hpp"
#include "pmix_server/server.hpp"

namespace muster::agent {

/// Joins this host's PMIx and PMI-1 servers to the leader. It exists before there is a job, so that a spare agent can
/// start its PMIx server ahead of time.
class MpiHost : public pmix_server::Host {
 public:
  MpiHost(os::EventLoop& loop, const Session& session, const hardware::Hardware& hardware);

  const std::string& node_name() const { return node_name_; }

  /// Starts the server the first time.
  pmix_server::Server& server();

  void attach(wire::Link& leader) { leader_ = &leader; }
  void add_world(const wire::Launch& launch);
  void take_answer(const wire::Answer& answer);
  void take_question(const wire::Question& question);

  void post(std::function<void()> task) override { loop_.post(std::move(task)); }
  void joined(const mpi::Process& process, mpi::Protocol protocol) override;
  void finalized(const mpi::Process& process) override;
  void aborted(const mpi::Process& process, int code) override;
  void ask(mpi::Question question, pmix_server::OnAnswer on_answer) override;
  std::string topology_file() override;
  void hint(const std::string& text) override;

 private:
  os::EventLoop& loop_;
  const Session& session_;
  const hardware::Hardware& hardware_;
  std::string node_name_;
  std::optional<pmix_server::Server> server_;
  wire::Link* leader_ = nullptr;
  std::map<uint64_t, pmix_server::OnAnswer> unanswered_;
  uint64_t next_question_ = 0;
};

}  // namespace muster::agent
