// What the scheduler and the node daemon both need in order to be daemons.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "launcher/os/account.hpp"
#include "launcher/os/event_loop.hpp"
#include "launcher/wire/pool.pb.h"

namespace muster::pool {

/// Runs `body` in a new process with a session of its own, whose standard error is `log`. Returns 0 once the body has
/// called `ready`, or has ended well. What it throws before that is thrown here.
int run_detached(const std::string& log, const std::function<void(const os::Callback& ready)>& body);

/// One word that stands for a process and for no later one with its number. Empty if there is no such process.
std::string process_mark(pid_t pid);

/// The process, if it still runs on this machine.
std::optional<pid_t> marked_process(std::string_view mark);

/// Returns false if the process still runs after `patience`.
bool wait_for_exit(pid_t pid, std::chrono::seconds patience);

/// Locks a file for as long as the descriptor lives, and leaves this process's mark in it. It holds over NFS too.
os::Fd wait_for_lock(const std::string& path);
/// No descriptor if another process holds it.
os::Fd try_lock(const std::string& path);
/// The last process to have locked it, if that still runs on this machine.
std::optional<pid_t> lock_holder(const std::string& path);

/// With its parents. Only root's is open to others, who must reach its sockets.
void make_pool_folder(const std::string& folder);

os::Account account_of(const wire::Credentials& credentials);
wire::Credentials credentials_of(const os::Account& account);

}  // namespace muster::pool
