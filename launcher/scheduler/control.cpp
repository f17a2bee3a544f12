#include "launcher/scheduler/control.hpp"

#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/pool/pool_folder.hpp"
#include "launcher/scheduler/job_requests.hpp"

namespace muster::scheduler {
namespace {

using wire::Request;

constexpr size_t kMostSubmitBytes = size_t{256} << 20;

}  // namespace

wire::Reply refusal(const std::string& message, int exit_code) {
  wire::Reply reply;
  reply.mutable_refusal()->set_message(message);
  reply.mutable_refusal()->set_exit_code(exit_code);
  return reply;
}

void Control::listen() {
  acceptor_.emplace(service_.loop, listen_for_users(pool::control_socket(service_.folder)),
                    [this](os::Fd socket) { accept(std::move(socket)); });
}

void Control::accept(os::Fd socket) {
  const CallerId id = clients_.add(service_.loop, std::move(socket));
  if (id == 0) return;
  Client& client = *clients_.find(id);
  client.link->limit_message_size(kMostSubmitBytes);
  client.link->receive<Request>([this, id](Request& request) { receive(id, request); },
                                [this, id](const std::string&) { drop(id); });
}

void Control::receive(CallerId id, Request& request) {
  Client& client = *clients_.find(id);
  if (client.busy || client.is_flooding()) return drop(id);
  if (request.has_begin()) return begin(client);
  client.busy = true;
  attempt(id, [&](Client&) { serve(id, client, request); });
}

void Control::attempt(CallerId id, const std::function<void(Client&)>& step) {
  Client* client = clients_.find(id);
  if (client == nullptr) return;
  try {
    step(*client);
  } catch (const std::exception& error) {
    answer(*client, refusal(error.what(), exit_code_of(error)));
  }
}

bool Control::needs_pool(const Request& request) const {
  if (request.has_wait()) return any_active(service_.core, request.wait());
  if (request.has_why()) return any_active(service_.core, request.why());
  if (request.has_query()) return request.query().table() == wire::Query::HOSTS;
  const wire::JobAction::Verb verb = request.job_action().verb();
  return !request.has_job_action() || verb == wire::JobAction::RELEASE || verb == wire::JobAction::EDIT;
}

void Control::serve(CallerId id, Client& client, Request& request) {
  if (service_.mode == Mode::kInspecting && needs_pool(request)) {
    wire::Reply reply;
    reply.set_needs_pool(true);
    return answer(client, reply);
  }
  if ((request.has_host_action() || request.has_configure() || request.has_shut_down()) && !client.is_admin()) {
    throw Failure(std::format("only {} may change this pool", os::user_name(::geteuid())), exit_code::kFailed);
  }
  switch (request.kind_case()) {
    case Request::kNewCluster:
      return service_.when_assembled([this, id] { attempt(id, [&](Client& still) { give_cluster(still); }); });
    case Request::kSubmit:
      return submit(id, client, *request.mutable_submit());
    case Request::kWait:
      client.awaited = request.wait();
      waiters_.emplace(request.wait().cluster(), id);
      return service_.when_saved([this, id](const std::string& failure) {
        if (failure.empty()) check_wait(id);
      });
    case Request::kQuery:
      client.listing = std::make_unique<Listing>(service_, request.query());
      return send_page(id, client);
    case Request::kWhy:
      return service_.when_saved([this, id, why = request.why()](const std::string&) {
        attempt(id, [&](Client& still) { answer(still, explain(service_, still, why)); });
      });
    case Request::kJobAction:
      return answer_when_saved(id, act_on_jobs(service_, client, request.job_action()));
    case Request::kHostAction:
      return answer_when_saved(id, act_on_hosts(service_, request.host_action()));
    case Request::kConfigure:
      client.assembling = true;
      return answer(client, admin_.configure(request.configure()));
    case Request::kShutDown:
      client.shutting_down = true;
      return admin_.shut_down();
    default:
      throw Failure("the scheduler does not know this request; restart the pool with this release of Muster");
  }
}

void Control::give_cluster(Client& client) {
  if (client.reserved == 0) client.reserved = service_.store.new_cluster();
  wire::Reply reply;
  reply.set_cluster(client.reserved);
  answer(client, reply);
}

void Control::submit(CallerId id, Client& client, wire::Submit& request) {
  const int64_t number = request.cluster();
  const os::Account& account = client.peer.account;
  if (request.token().empty() || client.arriving != 0) throw Failure("the submission is malformed");
  if (number != client.reserved || number == 0) {
    // It was given its number by a scheduler that has since died.
    const std::shared_ptr<Cluster> saved = service_.store.cluster(number);
    if (saved && saved->token == request.token()) return answer(client, {});
    throw Failure("the scheduler was restarted during this submission, and nothing was queued; submit it again");
  }
  auto& ads = *request.mutable_proc_ads();
  wire::Reply reply;
  for (std::string& note : service_.core.submit(
           {.id = number, .account = account, .owner = os::user_name(account.uid), .token = request.token()},
           classad::Ad::parse(request.cluster_ad()),
           {std::make_move_iterator(ads.begin()), std::make_move_iterator(ads.end())}, current_time())) {
    reply.add_notes(std::move(note));
  }
  client.arriving = std::exchange(client.reserved, 0);
  service_.when_saved([this, id, number, reply](const std::string& failure) {
    if (!failure.empty()) service_.core.withdraw(number);
    if (failure.empty() && clients_.find(id) == nullptr) service_.core.begin(number, current_time());
    attempt(id, [&](Client& still) {
      answer(still, failure.empty() ? reply : refusal("nothing was queued: " + failure, exit_code::kCouldNotRun));
    });
  });
}

void Control::begin(Client& client) {
  if (client.arriving == 0) return;
  service_.core.begin(std::exchange(client.arriving, 0), current_time());
  service_.wake();
}

void Control::check_wait(CallerId id) {
  attempt(id, [&](Client& client) {
    if (!client.awaited || any_active(service_.core, *client.awaited)) return;
    const wire::Selection selection = *std::exchange(client.awaited, std::nullopt);
    waiters_.erase({selection.cluster(), id});
    logs_.when_written(client.peer.account.uid, [this, id, reply = outcome(service_, client, selection)] {
      attempt(id, [&](Client& still) { answer(still, reply); });
    });
  });
}

void Control::settled(const std::set<int64_t>& clusters) {
  for (const int64_t cluster : clusters) {
    for (auto next = waiters_.lower_bound({cluster, 0}); next != waiters_.end() && next->first == cluster;) {
      check_wait(next++->second);
    }
  }
}

void Control::show_progress(const JobId& job, const std::string& line) {
  wire::Reply reply;
  reply.set_more(true);
  reply.set_progress(line.empty() ? "" : job.text() + ": " + line);
  for (auto next = waiters_.lower_bound({job.cluster, 0}); next != waiters_.end() && next->first == job.cluster;
       ++next) {
    Client& client = *clients_.find(next->second);
    const bool is_awaited = !client.awaited->has_proc() || client.awaited->proc() == job.proc;
    if (is_awaited && client.link->unsent_bytes() == 0) client.link->send(reply);
  }
}

void Control::send_page(CallerId id, Client& client) {
  const wire::Reply page = client.listing->next_page(client);
  if (!page.more()) return answer(client, page);
  client.link->send(page);
  client.link->when_sent([this, id] { attempt(id, [&](Client& still) { send_page(id, still); }); });
}

void Control::answer(Client& client, const wire::Reply& reply) {
  client.busy = false;
  client.listing.reset();
  client.link->send(reply);
}

void Control::answer_when_saved(CallerId id, wire::Reply reply) {
  service_.when_saved(
      [this, id, reply = std::move(reply), uid = clients_.find(id)->peer.account.uid](const std::string& failure) {
        logs_.when_written(uid, [=, this] {
          attempt(id, [&](Client& client) {
            if (!failure.empty())
              throw Failure("that is done, but will be forgotten if the scheduler stops: " + failure);
            answer(client, reply);
          });
        });
      });
}

void Control::drop(CallerId id) {
  Client client = clients_.take(id);
  if (client.awaited) waiters_.erase({client.awaited->cluster(), id});
  if (client.reserved != 0) service_.store.give_back(client.reserved);
  if (client.assembling) service_.assembling_since = 0;
  // A submission that is still being saved may yet be taken back.
  if (!client.busy) begin(client);
  service_.wake();
}

void Control::say_goodbye(const std::vector<std::string>& hosts_not_told) {
  for (auto& [id, client] : clients_.all()) {
    wire::Reply reply;
    reply.mutable_hosts()->Assign(hosts_not_told.begin(), hosts_not_told.end());
    reply.set_count(std::ssize(service_.core.jobs()));
    if (!client.shutting_down)
      reply = refusal("the pool was shut down; its queue is kept for `muster pool up`", exit_code::kCouldNotRun);
    if (client.busy) answer(client, reply);
  }
}

}  // namespace muster::scheduler
