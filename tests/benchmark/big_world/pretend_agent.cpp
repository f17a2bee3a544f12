#include "tests/benchmark/big_world/pretend_agent.hpp"

#include <pmix_tool.h>

#include <list>

#include "launcher/leader/hosts.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/wire/secure_link.hpp"
#include "pmix_server/host.hpp"
#include "pmix_server/info_list.hpp"

namespace muster::benchmark {
namespace {

class Packer {
 public:
  Packer() = default;
  Packer(const Packer&) = delete;
  Packer& operator=(const Packer&) = delete;
  ~Packer() { std::free(buffer_.base_ptr); }

  template <typename Value>
  Packer& add(Value value, pmix_data_type_t type) {
    pmix_server::require(PMIx_Data_pack(nullptr, &buffer_, &value, 1, type), "pack a fence's data");
    return *this;
  }
  Packer& add(const Packer& inner) {
    return add(pmix_byte_object_t{inner.buffer_.base_ptr, inner.buffer_.bytes_used}, PMIX_BYTE_OBJECT);
  }
  std::string bytes() const { return {buffer_.base_ptr, buffer_.bytes_used}; }

 private:
  pmix_data_buffer_t buffer_{};
};

/// As libpmix 4 and 5 pack it: flags, a table of keys, and each rank's values.
std::string fence_data(const wire::Launch& launch) {
  constexpr uint8_t kCollectedWithTable = 3;
  std::string address(100, 'a');
  pmix_value_t value{.type = PMIX_BYTE_OBJECT};
  value.data.bo = {address.data(), address.size()};
  Packer host;
  host.add(kCollectedWithTable, PMIX_BYTE).add(uint32_t{1}, PMIX_UINT32).add("pretend.address", PMIX_STRING);
  for (const wire::Launch::Rank& rank : launch.ranks())
    host.add(Packer().add(rank.rank(), PMIX_PROC_RANK).add(uint32_t{0}, PMIX_UINT32).add(value, PMIX_VALUE));
  return Packer().add(host).bytes();
}

class PretendAgent {
 public:
  PretendAgent(os::EventLoop& loop, const wire::Contact& leader, int index, os::Callback on_end)
      : loop_(loop), index_(index), on_end_(std::move(on_end)) {
    call(leader, leader_, [this] { say_hello(); });
  }

 private:
  void call(const wire::Contact& contact, std::unique_ptr<wire::Link>& link, const os::Callback& then) {
    const auto keep = [this, &link, then](std::unique_ptr<wire::Link> made) {
      link = std::move(made);
      link->receive<wire::ToAgent>([this](wire::ToAgent& message) { take(message); },
                                   [this, &link](const std::string&) {
                                     link.reset();
                                     if (&link == &leader_) on_end_();
                                   });
      then();
    };
    connector_.emplace(loop_, std::vector{contact.addresses(0)}, contact.port(), contact.key(), keep,
                       [](const std::string& why) { throw Failure(why); });
  }

  void say_hello() {
    wire::ToLeader message;
    wire::Hello& hello = *message.mutable_hello();
    hello.set_index(index_);
    hello.set_node_name("pretend-" + os::random_hex(10) + "x");
    hello.set_machine(hello.node_name());
    hello.set_identity(leader::network_of(os::host_identity()) + "/" + hello.node_name());
    for (int cpu = 0; cpu < kRanksPerHost; ++cpu) {
      hello.add_cpus()->set_id(cpu);
      hello.mutable_cpus(cpu)->set_core(cpu);
    }
    leader_->send(message);
  }

  void take(const wire::ToAgent& message) {
    const wire::TreePlace& place = message.tree().place();
    if (place.has_parent()) return call(place.parent(), parent_, [this] { acknowledge(0); });
    if (message.has_tree()) return acknowledge(message.tree().slice().number());
    if (message.has_launch()) return run_ranks(message.launch());
    if (message.has_answer()) return join_fence("");
    wire::ToLeader reply;
    reply.set_ending(true);
    if (message.has_end() || message.has_stand_by()) leader_->send(reply);
    reply.mutable_done();
    if (message.has_end()) leader_->send(reply);
  }

  void acknowledge(uint64_t slice) {
    wire::ToLeader message;
    message.mutable_tree()->mutable_ack()->set_host(index_);
    message.mutable_tree()->mutable_ack()->set_number(slice);
    (parent_ ? parent_ : leader_)->send(message);
  }

  void run_ranks(const wire::Launch& launch) {
    wire::ToLeader message;
    message.mutable_started();
    leader_->send(message);
    for (const auto kind : {wire::RankEvent::JOINED, wire::RankEvent::FINALIZED, wire::RankEvent::EXITED}) {
      for (const wire::Launch::Rank& rank : launch.ranks()) {
        *message.mutable_event()->mutable_process() = pmix_server::process_of(0, rank.rank());
        message.mutable_event()->set_kind(kind);
        leader_->send(message);
      }
    }
    join_fence(fence_data(launch));
  }

  void join_fence(std::string data) {
    wire::ToLeader message;
    mpi::Gather& gather = *message.mutable_question()->mutable_question()->mutable_gather();
    gather.set_tag("fence");
    *gather.add_members() = pmix_server::process_of(0, pmix_server::kAllRanks);
    gather.set_data(std::move(data));
    leader_->send(message);
  }

  os::EventLoop& loop_;
  int index_;
  os::Callback on_end_;
  std::optional<wire::SecureConnector> connector_;
  std::unique_ptr<wire::Link> leader_;
  std::unique_ptr<wire::Link> parent_;
};

}  // namespace

void play_agents(const wire::Contact& leader, int last) {
  pmix_server::InfoList alone;
  alone.add_flag(PMIX_TOOL_DO_NOT_CONNECT);
  pmix_proc_t self{};
  pmix_server::require(PMIx_tool_init(&self, alone.array().data(), alone.array().size()), "start, to pack data");
  os::EventLoop loop;
  std::list<PretendAgent> agents;
  int running = last;
  for (int index = 1; index <= last; ++index) {
    agents.emplace_back(loop, leader, index, [&] {
      if (--running == 0) loop.stop();
    });
  }
  loop.run();
}

}  // namespace muster::benchmark
