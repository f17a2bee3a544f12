#pragma once

#include <map>

#include "launcher/leader/hosts.hpp"
#include "launcher/leader/last_words.hpp"
#include "launcher/leader/plan.hpp"
#include "launcher/streams/reader.hpp"

namespace muster::leader {

/// Carries the ranks' input and output between the agents and the leader's files.
class StreamRouter {
 public:
  /// Opens every rank's files, and throws a Failure if one cannot be. `on_input_error` gets a message.
  StreamRouter(os::EventLoop& loop, const Hosts& hosts, const Plan& plan, streams::Outputs& outputs, size_t window,
               std::function<void(const std::string&)> on_input_error);

  bool has_input(int rank) const { return input_files_.contains(rank); }

  /// Once the ranks have been launched.
  void start_input();

  void take(size_t host, wire::Output output);
  void take(const wire::InputCredit& credit);

  /// For a report: the last lines that a rank wrote to standard error, each on a new line and indented.
  std::string last_errors(const mpi::Process& process) const;

 private:
  streams::Receipt receipt_for(size_t host, size_t bytes);

  os::EventLoop& loop_;
  const Hosts& hosts_;
  const Plan& plan_;
  streams::Outputs& outputs_;
  std::function<void(const std::string&)> on_input_error_;
  std::map<int, os::Fd> input_files_;
  std::map<int, streams::Reader> readers_;
  std::map<int64_t, LastWords> last_words_;
  size_t window_;
  /// Credit owed to each host. Receipts may outlive this object, and then find it gone.
  std::shared_ptr<std::vector<size_t>> owed_;
};

}  // namespace muster::leader
