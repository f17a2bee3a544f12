#include "pmix_server/pmi1.hpp"

#include <algorithm>
#include <format>

#include "rank_mapper/text.hpp"

namespace muster::pmix_server {
namespace {

constexpr size_t kMostValueBytes = 1024;
constexpr size_t kMostLineBytes = size_t{64} << 10;
constexpr const char* kTopologyKey = "PMI_hwloc_xmlfile";

template <typename Map>
void add_field(std::string_view text, Map& fields) {
  const size_t equals = text.find('=');
  if (equals != std::string_view::npos) fields[std::string(text.substr(0, equals))] = text.substr(equals + 1);
}

int number_in(const std::string& text) { return static_cast<int>(parse_integer(text).value_or(0)); }

void set_entry(mpi::Entry& entry, const std::string& name, const std::string& value) {
  entry.set_name(name);
  entry.set_value(value);
  entry.set_is_text(true);
}

}  // namespace

std::string process_mapping(const mpi::World& world) {
  struct Block {
    int first_node, nodes, ranks_each;
  };
  std::vector<Block> blocks;
  std::unordered_map<uint32_t, int> node_of_host;
  const auto& hosts = world.host_of_rank();
  for (auto run = hosts.begin(); run != hosts.end();) {
    const auto end = std::find_if(run, hosts.end(), [&](uint32_t host) { return host != *run; });
    const int node = node_of_host.emplace(*run, node_of_host.size()).first->second;
    const int ranks = static_cast<int>(end - run);
    if (!blocks.empty() && blocks.back().ranks_each == ranks &&
        blocks.back().first_node + blocks.back().nodes == node) {
      ++blocks.back().nodes;
    } else {
      blocks.push_back({node, 1, ranks});
    }
    run = end;
  }
  std::string text = "(vector";
  for (const Block& block : blocks) text += std::format(",({},{},{})", block.first_node, block.nodes, block.ranks_each);
  return text.size() + 1 < kMostValueBytes ? text + ")" : "";
}

Pmi1Server::Pmi1Server(Host& host, const mpi::World& world, const std::string& job_tag,
                       const std::map<int, uint32_t>& programs, Send send)
    : host_(host),
      world_(world.id()),
      universe_size_(world.universe_size()),
      store_name_(std::format("muster-{}-{}", job_tag, world.id())),
      send_(std::move(send)) {
  for (const auto& [rank, program] : programs) clients_[rank].program = program;
  for (const mpi::Entry& entry : world.keys()) keys_[entry.name()] = entry.value();
  if (std::string mapping = process_mapping(world); !mapping.empty()) keys_["PMI_process_mapping"] = std::move(mapping);
}

bool Pmi1Server::receive(int rank, std::string_view bytes) {
  Client& client = clients_.at(rank);
  client.unread += bytes;
  for (size_t end = 0; (end = client.unread.find('\n')) != std::string::npos; client.unread.erase(0, end + 1)) {
    if (!take_line(rank, client, std::string_view(client.unread).substr(0, end))) return false;
  }
  return client.unread.size() < kMostLineBytes;
}

bool Pmi1Server::take_line(int rank, Client& client, std::string_view line) {
  if (trim(line) == "mcmd=spawn" || trim(line) == "endcmd") {
    if (std::exchange(client.in_block, !client.in_block)) take_spawn_block(rank, client);
    return true;
  }
  if (client.in_block) {
    add_field(line, client.block);
    return client.block.size() < kMostLineBytes;
  }
  Fields fields;
  for (const std::string_view word : words(line)) add_field(word, fields);
  if (fields.empty() || take_command(rank, client, fields) || take_name_command(rank, fields)) return true;
  host_.hint(std::format("rank {} sent the PMI command \"{}\", which PMI-1 does not have", rank, fields["cmd"]));
  return false;
}

bool Pmi1Server::take_command(int rank, const Client& client, Fields& fields) {
  const std::string& command = fields["cmd"];
  const mpi::Process process = process_of(world_, rank);
  if (command == "init") {
    const bool spoken = fields["pmi_version"] == "1";
    if (!spoken) host_.hint("the program's MPI library asked for PMI-2; Muster offers PMIx and PMI-1");
    host_.joined(process, mpi::BY_PMI_1);
    send_(rank, std::format("cmd=response_to_init pmi_version=1 pmi_subversion=1 rc={}\n", spoken ? 0 : -1));
  } else if (command == "get_maxes") {
    send_(rank, std::format("cmd=maxes kvsname_max=256 keylen_max=64 vallen_max={}\n", kMostValueBytes));
  } else if (command == "get_appnum") {
    send_(rank, std::format("cmd=appnum appnum={}\n", client.program));
  } else if (command == "get_my_kvsname") {
    send_(rank, std::format("cmd=my_kvsname kvsname={}\n", store_name_));
  } else if (command == "get_universe_size") {
    send_(rank, std::format("cmd=universe_size size={}\n", universe_size_));
  } else if (command == "put") {
    keys_[fields["key"]] = fields["value"];
    new_keys_ += std::format("{}={}\n", fields["key"], fields["value"]);
    send_(rank, "cmd=put_result rc=0 msg=success\n");
  } else if (command == "get") {
    if (fields["key"] == kTopologyKey && !keys_.contains(kTopologyKey)) {
      if (std::string file = host_.topology_file(); !file.empty()) keys_[kTopologyKey] = std::move(file);
    }
    const auto found = keys_.find(fields["key"]);
    send_(rank, found == keys_.end() ? "cmd=get_result rc=-1 msg=key_not_found value=unknown\n"
                                     : std::format("cmd=get_result rc=0 msg=success value={}\n", found->second));
  } else if (command == "barrier_in") {
    enter_barrier();
  } else if (command == "finalize") {
    host_.finalized(process);
    send_(rank, "cmd=finalize_ack\n");
  } else if (command == "abort") {
    host_.aborted(process, number_in(fields["exitcode"]));
  } else {
    return false;
  }
  return true;
}

bool Pmi1Server::take_name_command(int rank, Fields& fields) {
  const std::string& command = fields["cmd"];
  mpi::Question question;
  if (command == "publish_name") {
    set_entry(*question.mutable_publish()->add_entries(), fields["service"], fields["port"]);
  } else if (command == "unpublish_name") {
    question.mutable_unpublish()->add_names(fields["service"]);
  } else if (command == "lookup_name") {
    question.mutable_lookup()->add_names(fields["service"]);
  } else {
    return false;
  }
  host_.ask(std::move(question), [this, rank, verb = command.substr(0, command.find('_'))](const mpi::Answer& answer) {
    const std::string port = answer.entries().empty() ? "" : "port=" + answer.entries(0).value() + " ";
    send_(rank, std::format("cmd={}_result {}info=ok {}\n", verb, port,
                            answer.failed() ? "rc=1 msg=failed" : "rc=0 msg=success"));
  });
  return true;
}

void Pmi1Server::take_spawn_block(int rank, Client& client) {
  Fields fields = std::exchange(client.block, {});
  const auto for_each_pair = [&](std::string_view kind, const auto& use) {
    for (int i = 0; fields.contains(std::format("{}_key_{}", kind, i)); ++i) {
      use(fields[std::format("{}_key_{}", kind, i)], fields[std::format("{}_val_{}", kind, i)]);
    }
  };
  mpi::Spawn& spawn = *client.spawn.mutable_spawn();
  *spawn.mutable_parent() = process_of(world_, rank);
  mpi::Spawn::Part& part = *spawn.add_parts();
  part.set_ranks(number_in(fields["nprocs"]));
  part.mutable_program()->add_arguments(fields["execname"]);
  for (int i = 1; fields.contains(std::format("arg{}", i)); ++i) {
    part.mutable_program()->add_arguments(fields[std::format("arg{}", i)]);
  }
  for_each_pair("preput",
                [&](const std::string& key, const std::string& value) { set_entry(*spawn.add_keys(), key, value); });
  for_each_pair("info", [&](const std::string& key, const std::string& value) {
    if (key == "wdir") part.mutable_program()->set_folder(value);
    if (key == "host" || key == "hosts") part.set_hosts(value);
  });
  if (spawn.parts_size() < number_in(fields["totspawns"])) return;
  host_.ask(std::exchange(client.spawn, {}), [this, rank](const mpi::Answer& answer) {
    send_(rank, std::format("cmd=spawn_result rc={}\n", answer.failed() ? -1 : 0));
  });
}

void Pmi1Server::enter_barrier() {
  if (++in_barrier_ < clients_.size()) return;
  in_barrier_ = 0;
  mpi::Question question;
  question.mutable_gather()->set_tag("barrier");
  *question.mutable_gather()->add_members() = process_of(world_, kAllRanks);
  question.mutable_gather()->set_data(std::exchange(new_keys_, {}));
  host_.ask(std::move(question), [this](const mpi::Answer& answer) {
    for (const std::string_view line : words(answer.data(), "\n")) add_field(line, keys_);
    for (const auto& [rank, client] : clients_) send_(rank, "cmd=barrier_out\n");
  });
}

}  // namespace muster::pmix_server
