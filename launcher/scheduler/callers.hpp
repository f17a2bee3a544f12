// The connections to one of the scheduler's sockets, with a bound for each user.
#pragma once

#include <unistd.h>

#include <map>

#include "launcher/os/account.hpp"
#include "launcher/os/socket.hpp"
#include "launcher/wire/link.hpp"

namespace muster::scheduler {

/// Those who have a caller's number look it up again after any wait, since it may have gone.
using CallerId = uint64_t;

struct Caller {
  os::Peer peer;
  std::unique_ptr<wire::Link> link;

  bool is_admin() const { return peer.account.uid == 0 || peer.account.uid == ::geteuid(); }
  /// It sends requests and reads no answers.
  bool is_flooding() const { return link->unsent_bytes() > (size_t{4} << 20); }
};

/// A pool that root started serves everyone; any other, only its owner.
inline os::Fd listen_for_users(const std::string& path) {
  return os::listen_unix(path, ::geteuid() == 0 ? 0666 : 0600);
}

template <typename Client>
class Callers {
 public:
  static constexpr int kMostPerUser = 2000;
  /// Twice the largest submit, since buffers grow by doubling, and some for the user's other commands.
  static constexpr int64_t kMostBytesPerUser = int64_t{640} << 20;

  /// Zero if the user has too many connections already.
  CallerId add(os::EventLoop& loop, os::Fd socket) {
    os::Peer peer = os::peer_of(socket.get());
    if (counts_[peer.account.uid] >= kMostPerUser) return 0;
    ++counts_[peer.account.uid];
    Client& client = clients_[++last_];
    client.peer = std::move(peer);
    client.link = std::make_unique<wire::Link>(loop, std::move(socket));
    client.link->limit_message_size(size_t{4} << 20);
    std::shared_ptr<int64_t>& budget = budgets_[client.peer.account.uid];
    if (!budget) budget = std::make_shared<int64_t>(kMostBytesPerUser);
    client.link->share_budget(budget);
    return last_;
  }

  Client* find(CallerId id) {
    const auto found = clients_.find(id);
    return found != clients_.end() ? &found->second : nullptr;
  }

  Client take(CallerId id) {
    Client client = std::move(clients_.extract(id).mapped());
    --counts_[client.peer.account.uid];
    return client;
  }

  std::map<CallerId, Client>& all() { return clients_; }

 private:
  std::map<CallerId, Client> clients_;
  std::map<uid_t, int> counts_;
  std::map<uid_t, std::shared_ptr<int64_t>> budgets_;
  CallerId last_ = 0;
};

}  // namespace muster::scheduler
