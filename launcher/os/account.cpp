#include "launcher/os/account.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <format>

#include "launcher/os/failure.hpp"

namespace muster::os {

Peer peer_of(int socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  check(::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size), "learn who is calling");
  size = 0;
  ::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  std::vector<gid_t> groups(size / sizeof(gid_t));
  check(::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size), "learn the caller's groups");
  return {credentials.pid, {credentials.uid, credentials.gid, std::move(groups)}};
}

void become(const Account& account) {
  if (::geteuid() != 0) {
    if (account.uid == ::geteuid()) return;
    throw Failure(std::format("a pool started by {} cannot run jobs of {}; start it as root to serve every user",
                              user_name(::geteuid()), user_name(account.uid)));
  }
  check(::setgroups(account.groups.size(), account.groups.data()), "take the job's groups");
  check(::setresgid(account.gid, account.gid, account.gid), "take the job's group");
  check(::setresuid(account.uid, account.uid, account.uid), "take the job's account");
}

std::string user_name(uid_t uid) {
  const passwd* entry = ::getpwuid(uid);
  return entry != nullptr ? entry->pw_name : std::to_string(uid);
}

}  // namespace muster::os
