// big-world AGENT RANKS REAL_RANKS PROGRAM
//
// Leads a world of RANKS in which the first host is this one, with a real agent and real ranks. A child process plays
// the other hosts, over TLS on loopback. The last line of output says what the leader used.
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <format>

#include "launcher/leader/leader.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/os/process.hpp"
#include "launcher/run/attached.hpp"
#include "launcher/wire/secure_link.hpp"
#include "tests/benchmark/big_world/pretend_agent.hpp"

namespace muster::benchmark {
namespace {

pid_t start_real_agent(const std::string& program, const wire::Contact& leader) {
  wire::AgentOrder order;
  *order.mutable_leader() = leader;
  order.set_mpi(true);
  order.set_protocol_version(wire::kProtocolVersion);
  const os::Pipe input = os::make_pipe();
  os::write_all(input.write.get(), order.SerializeAsString());
  return os::spawn({.arguments = {program, "ssh"}, .descriptors = {input.read.get(), -1, STDERR_FILENO}});
}

int lead(const std::string& agent, int ranks, int real_ranks, const std::string& program) {
  std::vector<rank_mapper::MapHost> hosts = {{.name = "real", .slots = real_ranks}};
  for (int placed = real_ranks; placed < ranks; placed += kRanksPerHost)
    hosts.push_back({.name = std::format("pretend{}", hosts.size()), .slots = kRanksPerHost});
  os::allow_open_files(2 * hosts.size() + 64);  // For the child.
  os::Fd socket = os::listen_tcp(os::Reach::kLoopback);
  wire::Contact contact;
  contact.add_addresses("127.0.0.1");
  contact.set_port(os::local_port(socket.get()));
  contact.set_key(os::random_bytes(wire::kKeyBytes));
  const pid_t others = check(::fork(), "start the other hosts");
  if (others == 0) {
    ::_exit(run_main([&] {
      socket.reset();
      play_agents(contact, static_cast<int>(hosts.size()) - 1);
      return 0;
    }));
  }
  const pid_t keeper = start_real_agent(agent, contact);

  const command_line::LaunchRequest request =
      command_line::parse_run(std::vector<std::string>{"-n", std::to_string(ranks), program},
                              {std::filesystem::current_path(), os::current_environment()});
  os::EventLoop loop;
  leader::Leader leader(loop, std::move(hosts), run::attached_settings(request));
  const wire::SecureListener listener(
      loop, std::move(socket), contact.key(), [&](std::unique_ptr<wire::Link> link) { leader.adopt(std::move(link)); },
      leader.expected_agents());
  if (const int code = leader.run().exit_code()) return code;
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  os::write_all(STDOUT_FILENO,
                std::format("leader {} ms {} kB\n", std::clock() * 1000 / CLOCKS_PER_SEC, usage.ru_maxrss));
  return os::exit_code_from_status(os::wait_for(keeper)) | os::exit_code_from_status(os::wait_for(others));
}

}  // namespace
}  // namespace muster::benchmark

int main(int argc, char** argv) {
  ::_exit(muster::run_main([&] {
    if (argc != 5) throw muster::Failure("usage: big-world AGENT RANKS REAL_RANKS PROGRAM");
    return muster::benchmark::lead(argv[1], std::stoi(argv[2]), std::stoi(argv[3]), argv[4]);
  }));
}
