// Messages over a stream.
//
// Each side first sends "MSTR" and its protocol version, without waiting for the other's. Then each message is its
// length and its protobuf bytes. Numbers are 32 bits, big-endian. Anything else closes the link.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "launcher/os/event_loop.hpp"
#include "launcher/wire/stream.hpp"

namespace google::protobuf {
class MessageLite;
}

namespace muster::wire {

/// Raised by any change to the messages that an older program would misread.
constexpr uint32_t kProtocolVersion = 1;

std::string version_mismatch(uint32_t their_version);

/// It may be destroyed inside any of its callbacks. No callback ever runs inside one of its methods.
class Link {
 public:
  /// `fault` is empty if the peer simply hung up. Nothing is called after it.
  using OnClose = std::function<void(const std::string& fault)>;

  /// Over a Unix socket.
  Link(os::EventLoop& loop, os::Fd socket);
  Link(os::EventLoop& loop, std::unique_ptr<Stream> stream);
  ~Link();

  /// Starts to deliver messages. Calling it again, also from a callback, redirects those that follow.
  template <typename Message>
  void receive(std::function<void(Message&)> on_message, OnClose on_close) {
    receive_frames(
        [on_message = std::move(on_message)](std::string_view frame) {
          Message message;
          if (!message.ParseFromArray(frame.data(), static_cast<int>(frame.size()))) return false;
          on_message(message);
          return true;
        },
        std::move(on_close));
  }

  /// Never blocks: what cannot go now is queued. Descriptors need a Unix socket.
  void send(const google::protobuf::MessageLite& message, std::vector<os::Fd> descriptors = {});

  /// The oldest descriptor that has come with a message, or none.
  os::Fd take_descriptor();

  /// With `when_sent`, lets a sender bound its queue.
  size_t unsent_bytes() const { return outgoing_.size() - sent_; }
  /// Calls back once, when the queue is empty or can no longer be sent.
  void when_sent(os::Callback callback);

  /// A larger message closes the link.
  void limit_message_size(size_t bytes) { most_message_bytes_ = bytes; }

  /// Links that share a budget buffer no more than that between them. The one that would is closed.
  void share_budget(std::shared_ptr<int64_t> bytes) { budget_ = std::move(bytes); }

  int socket() const { return stream_->socket(); }

 private:
  /// False if the frame is malformed.
  using OnFrame = std::function<bool(std::string_view)>;

  void receive_frames(OnFrame on_frame, OnClose on_close);
  void read();
  bool resize_buffer(size_t bytes);
  bool deliver_frames();
  void write();
  void check_delivery();
  void close(const std::string& fault);

  std::unique_ptr<Stream> stream_;
  os::Watch watch_;
  os::Timer read_again_;
  os::Timer delivery_check_;
  os::Timer sent_notice_;
  std::shared_ptr<bool> open_ = std::make_shared<bool>(true);
  std::shared_ptr<OnFrame> on_frame_;
  OnClose on_close_;
  os::Callback on_sent_;
  size_t most_message_bytes_ = size_t{1} << 30;

  std::shared_ptr<int64_t> budget_;
  std::vector<char> incoming_;
  size_t received_ = 0;
  bool greeted_ = false;
  std::vector<os::Fd> incoming_descriptors_;

  std::string outgoing_;
  size_t sent_ = 0;
  std::vector<os::Fd> outgoing_descriptors_;
  std::string write_fault_;
};

}  // namespace muster::wire
