#include "launcher/pool/client/connection.hpp"

#include "launcher/os/failure.hpp"

namespace muster::pool {

Connection::Connection(os::Fd socket) : link_(loop_, std::move(socket)) {
  link_.receive<wire::Reply>(
      [this](wire::Reply& reply) {
        replies_.push_back(std::move(reply));
        loop_.stop();
      },
      [this](const std::string& fault) {
        closed_ = true;
        fault_ = fault;
        loop_.stop();
      });
}

void Connection::send(const wire::Request& request) {
  link_.send(request);
  while (link_.unsent_bytes() > 0 && !closed_) {
    link_.when_sent([this] { loop_.stop(); });
    loop_.run();
  }
}

bool Connection::wait(os::Clock::duration patience) {
  os::Timer deadline(loop_);
  deadline.start(patience, [this] { loop_.stop(); });
  while (replies_.empty() && !closed_ && deadline.running()) loop_.run();
  return !replies_.empty() || closed_;
}

std::optional<wire::Reply> Connection::receive() {
  while (replies_.empty() && !closed_) loop_.run();
  if (replies_.empty()) {
    if (!fault_.empty()) throw Failure("cannot talk to the scheduler: " + fault_);
    return std::nullopt;
  }
  wire::Reply reply = std::move(replies_.front());
  replies_.pop_front();
  if (reply.has_refusal()) throw Failure(reply.refusal().message(), reply.refusal().exit_code());
  return reply;
}

}  // namespace muster::pool
