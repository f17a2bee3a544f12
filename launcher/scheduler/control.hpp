// Serves the `muster` command: control.proto.
#pragma once

#include "launcher/scheduler/listing.hpp"
#include "launcher/scheduler/user_logs.hpp"

namespace muster::scheduler {

wire::Reply refusal(const std::string& message, int exit_code);

class Control {
 public:
  /// What only the pool's owner may ask for.
  struct Admin {
    std::function<wire::Reply(const wire::PoolSettings&)> configure;
    os::Callback shut_down;
  };

  Control(Service& service, UserLogs& logs, Admin admin) : service_(service), logs_(logs), admin_(std::move(admin)) {}

  void listen();
  void accept(os::Fd socket);
  /// Jobs of these clusters have ended or been held, and that is on disk.
  void settled(const std::set<int64_t>& clusters);
  void show_progress(const JobId& job, const std::string& line);
  /// Answers those who asked for the shutdown, and turns all others away.
  void say_goodbye(const std::vector<std::string>& hosts_not_told);
  bool idle() { return clients_.all().empty(); }

 private:
  struct Client : Caller {
    /// A number that it has been given and has not used.
    int64_t reserved = 0;
    /// A cluster that waits for its `begin`.
    int64_t arriving = 0;
    std::optional<wire::Selection> awaited;
    std::unique_ptr<Listing> listing;
    bool busy = false;
    bool assembling = false;
    bool shutting_down = false;
  };

  void receive(CallerId id, wire::Request& request);
  /// Runs `step` if the client is still there, and turns what it throws into a refusal.
  void attempt(CallerId id, const std::function<void(Client&)>& step);
  void serve(CallerId id, Client& client, wire::Request& request);
  bool needs_pool(const wire::Request& request) const;
  void give_cluster(Client& client);
  void submit(CallerId id, Client& client, wire::Submit& request);
  void begin(Client& client);
  void check_wait(CallerId id);
  void send_page(CallerId id, Client& client);
  void answer(Client& client, const wire::Reply& reply);
  void answer_when_saved(CallerId id, wire::Reply reply);
  void drop(CallerId id);

  Service& service_;
  UserLogs& logs_;
  Admin admin_;
  Callers<Client> clients_;
  std::set<std::pair<int64_t, CallerId>> waiters_;
  std::optional<os::Acceptor> acceptor_;
};

}  // namespace muster::scheduler
