// From a submitted job's ads, and the slots that it was granted, to what its leader needs.
#pragma once

#include <optional>
#include <vector>

#include "launcher/classad/ad.hpp"
#include "launcher/command_line/launch_request.hpp"
#include "launcher/leader/plan.hpp"
#include "launcher/submit/job_command.hpp"

namespace muster::run {

leader::Shutdown shutdown_policy(const classad::Ad& job);

class SubmittedJob {
 public:
  /// Throws an InputError if the ads cannot be run on these hosts.
  SubmittedJob(const std::vector<classad::Ad>& procs, const wire::Grant& grant);

  /// They refer to this object.
  leader::Settings settings();

 private:
  struct Node {
    submit::NodeCommand command;
    std::string job_ad;
    std::string slot_ad;
  };

  void read_starter(const submit::StarterCall& call);
  void plan_shipment(const std::vector<classad::Ad>& procs);
  leader::Plan plan_starter(std::span<const rank_mapper::MapHost> hosts);
  leader::Plan plan_nodes(std::span<const rank_mapper::MapHost> hosts) const;
  void complete_rank(wire::Launch::Rank& rank, size_t node) const;
  streams::Destination destination(const std::string& path) const;

  const std::vector<classad::Ad>& procs_;
  const classad::Ad& job_;
  const wire::Grant& grant_;
  std::vector<Node> nodes_;
  /// For each host, its nodes.
  std::vector<std::vector<size_t>> nodes_on_;
  /// If the executable is mpirun or one of its kin.
  std::optional<command_line::LaunchRequest> request_;
  std::optional<int> ranks_per_slot_;
  std::optional<staging::Shipment> shipment_;
};

}  // namespace muster::run
