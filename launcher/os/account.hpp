#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace muster::os {

struct Account {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;

  bool operator==(const Account&) const = default;
};

struct Peer {
  pid_t pid = 0;
  Account account;
};

/// Who is at the other end of a Unix socket, by the kernel's word.
Peer peer_of(int socket);

/// Takes on an account for good. Without root, only the process's own uid can be asked for.
void become(const Account& account);

/// The number, if the account has no name.
std::string user_name(uid_t uid);

}  // namespace muster::os
