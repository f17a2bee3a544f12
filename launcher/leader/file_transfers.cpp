#include "launcher/leader/file_transfers.hpp"

#include <algorithm>

#include "launcher/os/failure.hpp"
#include "launcher/staging/relocation.hpp"

namespace muster::leader {
namespace {

std::vector<staging::Peer> peers_of(const Hosts& hosts) {
  std::vector<staging::Peer> peers;
  for (const Host& host : hosts) {
    peers.push_back({host.facts.name, host.hello, [&host](wire::Transfer& transfer) {
                       wire::ToAgent message;
                       message.mutable_transfer()->Swap(&transfer);
                       host.send(message);
                     }});
  }
  return peers;
}

staging::Broadcaster broadcaster_of(Tree& tree) {
  return {.suits = [&tree](size_t hosts) { return tree.suits(hosts); },
          .send_each =
              [&tree](std::span<const size_t> hosts, const std::function<wire::Transfer(size_t)>& message_for) {
                tree.broadcast(hosts, {}, [&](size_t index, wire::ToAgent& message) {
                  *message.mutable_transfer() = message_for(hosts[index]);
                });
              },
          .send_all =
              [&tree](std::span<const size_t> hosts, wire::Transfer& transfer, os::Callback on_delivered) {
                wire::ToAgent message;
                message.mutable_transfer()->Swap(&transfer);
                tree.broadcast(hosts, message, nullptr, std::move(on_delivered));
              }};
}

}  // namespace

FileTransfers::FileTransfers(os::EventLoop& loop, const Hosts& hosts, Tree& tree, Plan plan, const Settings& settings,
                             Callbacks callbacks)
    : plan_(std::move(plan)),
      shipment_(std::move(*plan_.shipment)),
      peers_(peers_of(hosts)),
      callbacks_(std::move(callbacks)),
      on_progress_(settings.on_progress),
      outbound_(loop, shipment_, peers_, broadcaster_of(tree),
                {[this] { launch(); }, callbacks_.on_failure, on_progress_}) {}

void FileTransfers::launch() {
  const std::vector<staging::Workplace>& workplaces = outbound_.workplaces();
  if (std::ranges::all_of(workplaces, &std::string::empty, &staging::Workplace::scratch))
    return callbacks_.on_ready(std::move(plan_));
  std::vector<mpi::Program> programs;
  for (size_t number = 0; number < plan_.map.program_sizes.size(); ++number) {
    for (int count = 0; count < plan_.map.program_sizes[number]; ++count) {
      const size_t rank = programs.size();
      programs.push_back(staging::relocated(plan_.programs[plan_.program_per_rank ? rank : number], shipment_,
                                            workplaces, shipment_.node_of_rank[rank]));
    }
  }
  plan_.programs = std::move(programs);
  plan_.program_per_rank = true;
  plan_.place_spawned = [this, &workplaces](const mpi::Program& program, size_t host) {
    return staging::relocated_spawn(program, shipment_, workplaces, host);
  };
  inbound_.emplace(shipment_, peers_, workplaces,
                   staging::Inbound::Callbacks{callbacks_.ending, callbacks_.on_notice, on_progress_});
  callbacks_.on_ready(std::move(plan_));
}

void FileTransfers::take(size_t host, const wire::Transfer& message) {
  if (inbound_) return inbound_->take(host, message);
  if (!message.has_finished()) return outbound_.take(host, message);
  wire::Transfer nothing_ran;
  nothing_ran.mutable_settle();
  peers_[host].send(nothing_ran);
}

void FileTransfers::lose(size_t host) {
  if (inbound_) inbound_->lose(host);
}

void FileTransfers::end(bool in_a_hurry) {
  outbound_.cancel();
  if (inbound_ && in_a_hurry) inbound_->give_up();
}

void FileTransfers::amend(wire::Result& result) const {
  result.mutable_usage()->set_input_bytes(outbound_.bytes());
  if (outbound_.has_failed()) result.set_hold_code(wire::Result::INPUT_TRANSFER);
  if (!inbound_) return;
  result.mutable_usage()->set_output_bytes(inbound_->bytes());
  if (inbound_->failure().empty()) return;
  result.set_reason(inbound_->failure() + (result.reason().empty() ? "" : "; before that, " + result.reason()));
  if (result.outcome() == wire::Result::STOPPED) return;
  result.set_outcome(wire::Result::HOLD);
  result.set_hold_code(wire::Result::OUTPUT_TRANSFER);
  result.set_exit_code(exit_code::kCouldNotRun);
}

}  // namespace muster::leader
