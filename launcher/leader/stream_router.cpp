#include "launcher/leader/stream_router.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/wire/output_cost.hpp"

namespace muster::leader {
namespace {

int64_t writer_of(const mpi::Process& process) { return int64_t{process.world()} << 32 | process.rank(); }

}  // namespace

StreamRouter::StreamRouter(os::EventLoop& loop, const Hosts& hosts, const Plan& plan, streams::Outputs& outputs,
                           size_t window, std::function<void(const std::string&)> on_input_error)
    : loop_(loop),
      hosts_(hosts),
      plan_(plan),
      outputs_(outputs),
      on_input_error_(std::move(on_input_error)),
      window_(window),
      owed_(std::make_shared<std::vector<size_t>>(hosts.size())) {
  for (int rank = 0; rank < static_cast<int>(plan.map.ranks.size()); ++rank) {
    const RankStreams streams = plan.streams(rank);
    if (streams.takes_own_input) input_files_[rank] = os::duplicate(STDIN_FILENO);
    if (!streams.input.empty()) input_files_[rank] = os::open_file(streams.input, O_RDONLY);
    for (const streams::Destination& destination : streams.output) outputs.open(destination);
    for (const streams::Destination& destination : streams.error) outputs.open(destination);
  }
}

void StreamRouter::start_input() {
  for (auto& [number, file] : input_files_) {
    readers_.try_emplace(number, loop_, std::move(file), [this, rank = number](std::string bytes, int error) {
      // Input that nohup has made unreadable, or whose terminal has gone, has merely ended.
      if (error != 0 && error != EBADF && error != EIO) {
        return on_input_error_(std::format("cannot read rank {}'s standard input: {}", rank, error_text(error)));
      }
      wire::ToAgent message;
      message.mutable_input()->set_rank(rank);
      message.mutable_input()->set_ends(bytes.empty());
      message.mutable_input()->set_data(std::move(bytes));
      hosts_[plan_.map.ranks[rank].host].send(message);
    });
  }
}

void StreamRouter::take(const wire::InputCredit& credit) { readers_.at(credit.rank()).add_credit(credit.bytes()); }

void StreamRouter::take(size_t host, wire::Output output) {
  const int64_t writer = writer_of(output.process());
  if (output.is_error()) last_words_[writer].add(output.data());
  const int rank = output.process().rank();
  const RankStreams streams = plan_.streams(rank < static_cast<int>(plan_.map.ranks.size()) ? rank : 0);
  const std::vector<streams::Destination>& destinations = output.is_error() ? streams.error : streams.output;
  const streams::Receipt receipt = receipt_for(host, wire::output_cost(output.data().size()));
  for (const streams::Destination& destination : destinations) {
    std::string data = &destination == &destinations.back() ? std::move(*output.mutable_data()) : output.data();
    streams::Outputs::write(outputs_.open(destination),
                            {writer, output.is_error(), std::move(data), destination.label, output.ends(), receipt});
  }
}

streams::Receipt StreamRouter::receipt_for(size_t host, size_t bytes) {
  return {nullptr, [this, host, bytes, ledger = std::weak_ptr(owed_)](void*) {
            const auto owed = ledger.lock();
            if (!owed || ((*owed)[host] += bytes) < window_ / 4) return;
            wire::ToAgent message;
            message.set_output_credit(std::exchange((*owed)[host], 0));
            hosts_[host].send(message);
          }};
}

std::string StreamRouter::last_errors(const mpi::Process& process) const {
  const auto found = last_words_.find(writer_of(process));
  return found != last_words_.end() ? found->second.quoted() : "";
}

}  // namespace muster::leader
