#include "launcher/wire/link.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>
#include <format>

#include <google/protobuf/message_lite.h>

#include "launcher/wire/liveness.hpp"

namespace muster::wire {
namespace {

constexpr std::string_view kMagic = "MSTR";
constexpr size_t kNumberBytes = sizeof(uint32_t);
constexpr size_t kFirstBufferBytes = 4096;
constexpr size_t kBusyBufferBytes = size_t{512} << 10;
constexpr size_t kMostWaitingDescriptors = 8;
constexpr const char* kMalformed = "it sent something that is not Muster's protocol";

void append_number(std::string& bytes, size_t number) {
  const uint32_t ordered = htonl(static_cast<uint32_t>(number));
  bytes.append(reinterpret_cast<const char*>(&ordered), kNumberBytes);
}

uint32_t number_at(std::string_view bytes) {
  uint32_t ordered = 0;
  std::memcpy(&ordered, bytes.data(), kNumberBytes);
  return ntohl(ordered);
}

}  // namespace

std::string version_mismatch(uint32_t their_version) {
  return std::format("one side speaks protocol {} and the other {}; run the same release of Muster everywhere",
                     their_version, kProtocolVersion);
}

Link::Link(os::EventLoop& loop, os::Fd socket) : Link(loop, std::make_unique<Stream>(std::move(socket))) {}

Link::Link(os::EventLoop& loop, std::unique_ptr<Stream> stream)
    : stream_(std::move(stream)),
      watch_(loop, stream_->socket()),
      read_again_(loop),
      delivery_check_(loop),
      sent_notice_(loop),
      incoming_(kFirstBufferBytes),
      outgoing_(kMagic) {
  os::set_nonblocking(socket());
  append_number(outgoing_, kProtocolVersion);
}

Link::~Link() {
  *open_ = false;
  if (budget_) *budget_ += std::ssize(incoming_) - static_cast<int64_t>(kFirstBufferBytes);
}

bool Link::resize_buffer(size_t bytes) {
  const int64_t growth = static_cast<int64_t>(bytes) - std::ssize(incoming_);
  if (budget_ && growth > *budget_) return false;
  if (budget_) *budget_ -= growth;
  incoming_.resize(bytes);
  incoming_.shrink_to_fit();
  return true;
}

void Link::receive_frames(OnFrame on_frame, OnClose on_close) {
  if (!on_frame_) read_again_.start({}, [this] { read(); });
  on_frame_ = std::make_shared<OnFrame>(std::move(on_frame));
  on_close_ = std::move(on_close);
}

void Link::read() {
  const Stream::Progress progress = stream_->read(std::span(incoming_).subspan(received_), incoming_descriptors_);
  if (incoming_descriptors_.size() > kMostWaitingDescriptors) return close(kMalformed);
  received_ += progress.bytes;
  const bool filled = received_ == incoming_.size();
  if (!deliver_frames()) return;
  if (progress.closed) return close(progress.fault.empty() ? write_fault_ : progress.fault);

  // The buffer grows with what really arrives, never with what a length claims.
  if (received_ == incoming_.size() || (filled && incoming_.size() < kBusyBufferBytes)) {
    if (!resize_buffer(incoming_.size() * 2)) return close("it sent more at once than there is room for");
  } else if (received_ == 0 && incoming_.size() > 2 * kBusyBufferBytes) {
    resize_buffer(kBusyBufferBytes);
  }
  if (filled && stream_->has_buffered_input()) {
    read_again_.start({}, [this] { read(); });
  } else {
    watch_.when_readable([this] { read(); });
  }
}

/// False if the link is closed or gone afterwards.
bool Link::deliver_frames() {
  const std::shared_ptr<bool> open = open_;
  std::string_view rest(incoming_.data(), received_);
  if (!greeted_ && rest.size() >= kMagic.size() + kNumberBytes) {
    const uint32_t version = number_at(rest.substr(kMagic.size()));
    if (!rest.starts_with(kMagic) || version != kProtocolVersion) {
      write();  // Our own greeting lets the peer explain itself too.
      close(rest.starts_with(kMagic) ? version_mismatch(version) : kMalformed);
      return false;
    }
    greeted_ = true;
    rest.remove_prefix(kMagic.size() + kNumberBytes);
  }
  while (greeted_ && rest.size() >= kNumberBytes) {
    const size_t size = number_at(rest);
    if (size > most_message_bytes_) {
      close(std::format("it sent a message of {} bytes, and the limit is {}", size, most_message_bytes_));
      return false;
    }
    if (rest.size() < kNumberBytes + size) break;
    const std::shared_ptr<OnFrame> on_frame = on_frame_;
    if (!(*on_frame)(rest.substr(kNumberBytes, size))) close(kMalformed);
    if (!*open) return false;
    rest.remove_prefix(kNumberBytes + size);
  }
  if (rest.size() != received_) std::memmove(incoming_.data(), rest.data(), rest.size());
  received_ = rest.size();
  return true;
}

void Link::send(const google::protobuf::MessageLite& message, std::vector<os::Fd> descriptors) {
  if (!*open_) return;
  append_number(outgoing_, message.ByteSizeLong());
  message.AppendToString(&outgoing_);
  // They may overtake their message, which is harmless, since they are taken in order.
  std::move(descriptors.begin(), descriptors.end(), std::back_inserter(outgoing_descriptors_));
  write();
}

void Link::write() {
  while (unsent_bytes() > 0) {
    const Stream::Progress progress = stream_->write(std::string_view(outgoing_).substr(sent_), outgoing_descriptors_);
    if (progress.bytes == 0 && !progress.closed) {
      watch_.when_writable([this] { write(); });
      break;
    }
    // A peer that has gone may have spoken first, so it is the reading side that reports the end.
    if (!progress.fault.empty()) write_fault_ = progress.fault;
    sent_ = progress.closed ? outgoing_.size() : sent_ + progress.bytes;
    outgoing_descriptors_.clear();
  }
  if (sent_ >= unsent_bytes()) outgoing_.erase(0, std::exchange(sent_, 0));
  if (outgoing_.empty() && on_sent_) sent_notice_.start({}, std::exchange(on_sent_, nullptr));
  if (stream_->is_remote() && !delivery_check_.running()) {
    delivery_check_.start(std::chrono::seconds(1), [this] { check_delivery(); });
  }
}

void Link::when_sent(os::Callback callback) {
  if (!*open_) return sent_notice_.start({}, std::move(callback));
  on_sent_ = std::move(callback);
  write();
}

os::Fd Link::take_descriptor() {
  if (incoming_descriptors_.empty()) return {};
  os::Fd oldest = std::move(incoming_descriptors_.front());
  incoming_descriptors_.erase(incoming_descriptors_.begin());
  return oldest;
}

void Link::check_delivery() {
  const Delivery delivery = delivery_on(socket());
  if (delivery == Delivery::kPeerSilent) return close(std::format("no answer for {} s", kSilenceLimit.count()));
  if (delivery == Delivery::kUnderWay) delivery_check_.start(std::chrono::seconds(1), [this] { check_delivery(); });
}

void Link::close(const std::string& fault) {
  *open_ = false;
  watch_.when_readable(nullptr);
  watch_.when_writable(nullptr);
  read_again_.cancel();
  delivery_check_.cancel();
  if (on_sent_) sent_notice_.start({}, std::exchange(on_sent_, nullptr));
  if (const OnClose on_close = std::exchange(on_close_, nullptr)) on_close(std::string(fault));
}

}  // namespace muster::wire
