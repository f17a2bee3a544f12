// stand-in-hosts COUNT POOL_FOLDER PORT
//
// Joins a pool on this machine as host1, host2 and on, each over a link of its own: by TLS, or if the port is 0 as
// simulated hosts do. They take orders and start nothing, so one machine can give a scheduler the load of thousands.
#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/pool/pool_folder.hpp"
#include "launcher/wire/pool.pb.h"
#include "launcher/wire/secure_link.hpp"

namespace muster {
namespace {

wire::FromNode join_of(size_t number) {
  wire::FromNode message;
  const std::string name = std::format("host{}", number);
  message.mutable_join()->set_name(name);
  wire::HostFacts& facts = *message.mutable_join()->mutable_facts();
  facts.set_cpus(4);
  // Even hosts of one model differ a little, so there are a hundred kinds.
  facts.set_memory_mb(static_cast<int64_t>(64'000 + number % 100));
  facts.set_disk_kb(100'000'000);
  facts.set_arch("X86_64");
  facts.set_boot_id(name);
  facts.set_identity(name);
  facts.add_aliases(name);
  return message;
}

void give_up(const std::string& why) { throw Failure("no link with the scheduler: " + why); }

std::unique_ptr<wire::Link> call(os::EventLoop& loop, const std::string& folder, uint16_t port) {
  if (port == 0) return std::make_unique<wire::Link>(loop, os::connect_unix(pool::nodes_socket(folder)));
  std::unique_ptr<wire::Link> link;
  const auto keep = [&](std::unique_ptr<wire::Link> made) {
    link = std::move(made);
    loop.stop();
  };
  const wire::SecureConnector connector(loop, {"127.0.0.1"}, port, os::read_file(pool::key_file(folder)), keep,
                                        give_up);
  loop.run();
  return link;
}

int stand_in(size_t count, const std::string& folder, uint16_t port) {
  os::allow_open_files(count + 64);
  os::EventLoop loop;
  std::vector<std::unique_ptr<wire::Link>> links;
  while (links.size() < count) {
    wire::Link& link = *links.emplace_back(call(loop, folder, port));
    link.send(join_of(links.size()));
    link.receive<wire::ToNode>([](wire::ToNode&) {}, give_up);
  }
  loop.run();
  return 0;
}

}  // namespace
}  // namespace muster

int main(int argc, char** argv) {
  return muster::run_main([&] {
    if (argc != 4) throw muster::Failure("usage: stand-in-hosts COUNT POOL_FOLDER PORT");
    return muster::stand_in(std::stoul(argv[1]), argv[2], std::stoi(argv[3]));
  });
}
