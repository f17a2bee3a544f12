// PMI-1, which MPICH and its relatives speak: lines of "name=value" words on a socket that each rank inherits.
// New keys are exchanged at each barrier, so every get is answered on the rank's own host.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>

#include "pmix_server/host.hpp"

namespace muster::pmix_server {

/// Serves the local ranks of one world. It does no I/O of its own.
class Pmi1Server {
 public:
  using Send = std::function<void(int rank, const std::string& line)>;

  /// `programs` gives the program number of each local rank.
  Pmi1Server(Host& host, const mpi::World& world, const std::string& job_tag, const std::map<int, uint32_t>& programs,
             Send send);

  /// Takes bytes that a rank wrote. False if they are not PMI-1, and its socket should be closed.
  bool receive(int rank, std::string_view bytes);

 private:
  using Fields = std::map<std::string, std::string, std::less<>>;
  struct Client {
    uint32_t program = 0;
    std::string unread;
    /// A spawn comes as blocks of one field a line.
    bool in_block = false;
    Fields block;
    mpi::Question spawn;
  };

  bool take_line(int rank, Client& client, std::string_view line);
  bool take_command(int rank, const Client& client, Fields& fields);
  bool take_name_command(int rank, Fields& fields);
  void take_spawn_block(int rank, Client& client);
  void enter_barrier();

  Host& host_;
  uint32_t world_;
  uint32_t universe_size_;
  std::string store_name_;
  Send send_;
  std::map<int, Client> clients_;
  std::unordered_map<std::string, std::string> keys_;
  std::string new_keys_;
  size_t in_barrier_ = 0;
};

/// The value of PMI_process_mapping. Empty if it would not fit, and then MPICH compares host names instead.
std::string process_mapping(const mpi::World& world);

}  // namespace muster::pmix_server
