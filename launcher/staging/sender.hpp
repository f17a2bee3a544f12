#pragma once

#include <functional>

#include "launcher/os/event_loop.hpp"
#include "launcher/staging/walk.hpp"
#include "launcher/wire/transfer.pb.h"

namespace muster::staging {

/// The parcels that may be under way on each of so many links: enough to keep a fast one busy, and few in all.
uint32_t parcel_window(size_t link_count);

/// Packs a walk into parcels, one for each turn of the loop, and no further ahead than its credit.
class Sender {
 public:
  /// `on_parcel` must not destroy the sender.
  Sender(os::EventLoop& loop, Walk walk, uint32_t window, std::function<void(wire::Transfer&)> on_parcel);

  void add_credit();

 private:
  void send_soon();
  void send_parcel();
  /// Both return the room that they took.
  size_t begin(const Entry& entry, wire::Parcel& parcel);
  size_t read_into(wire::Piece& piece, size_t room, wire::Parcel& parcel);
  uint64_t measure_rest() const;

  Walk walk_;
  uint32_t credit_;
  std::function<void(wire::Transfer&)> on_parcel_;
  os::Timer turn_;
  os::Fd file_;
  std::string file_path_;
  uint64_t left_in_file_ = 0;
  uint64_t sent_bytes_ = 0;
  uint64_t total_bytes_ = 0;
  bool done_ = false;
};

/// The bytes of files in it.
uint64_t payload_of(const wire::Parcel& parcel);

}  // namespace muster::staging
