#include "launcher/ssh/key_agent.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>

#include "launcher/os/failure.hpp"
#include "launcher/ssh/encoding.hpp"

namespace muster::ssh {
namespace {

constexpr char kRequestIdentities = 11;
constexpr char kIdentitiesAnswer = 12;
constexpr char kSignRequest = 13;
constexpr char kSignResponse = 14;
constexpr uint32_t kRsaSha512Flag = 4;
constexpr size_t kMaxAnswerBytes = size_t{256} << 10;

}  // namespace

KeyAgent::KeyAgent(os::EventLoop& loop, const std::string& socket_path)
    : socket_(check(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket")),
      watch_(loop, socket_.get()),
      failed_(loop) {
  sockaddr_un address{.sun_family = AF_UNIX};
  socket_path.copy(address.sun_path, sizeof address.sun_path - 1);
  // If this fails, so will sending.
  std::ignore = ::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

void KeyAgent::list_keys(std::function<void(std::vector<std::string>)> on_keys) {
  ask({kRequestIdentities}, kIdentitiesAnswer, [on_keys = std::move(on_keys)](std::string_view answer) {
    std::vector<std::string> keys;
    take_number(answer);
    while (!answer.empty()) {
      keys.emplace_back(take_string(answer));
      take_string(answer);  // Its comment.
    }
    on_keys(std::move(keys));
  });
}

void KeyAgent::sign(std::string_view key, std::string_view data, std::function<void(std::string)> on_signature) {
  const uint32_t flags = key_type(key) == "ssh-rsa" ? kRsaSha512Flag : 0;
  ask(kSignRequest + wire_string(key) + wire_string(data) + wire_number(flags), kSignResponse,
      [on_signature = std::move(on_signature)](std::string_view answer) {
        std::string_view signature = take_string(answer);
        take_string(signature);  // Its type, which libssh2 puts back.
        on_signature(std::string(take_string(signature)));
      });
}

void KeyAgent::ask(const std::string& request, char answer_type, std::function<void(std::string_view)> on_answer) {
  on_answer_ = std::move(on_answer);
  answer_type_ = answer_type;
  received_.clear();
  const std::string frame = wire_string(request);
  if (::send(socket_.get(), frame.data(), frame.size(), MSG_NOSIGNAL) == std::ssize(frame)) {
    watch_.when_readable([this] { receive(); });
  } else {
    failed_.start({}, [this] { std::exchange(on_answer_, nullptr)({}); });
  }
}

void KeyAgent::receive() {
  std::array<char, 4096> buffer{};
  const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
  const bool open = count > 0 || (count < 0 && errno == EAGAIN);
  if (count > 0) received_.append(buffer.data(), count);
  std::string_view rest = received_;
  const std::string answer(take_string(rest));
  if (answer.empty() && open && received_.size() < kMaxAnswerBytes) return watch_.when_readable([this] { receive(); });
  std::exchange(on_answer_, nullptr)(answer.starts_with(answer_type_) ? answer.substr(1) : "");
}

}  // namespace muster::ssh
