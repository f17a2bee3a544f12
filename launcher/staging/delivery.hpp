#pragma once

#include <ctime>
#include <map>
#include <set>

#include "launcher/os/fd.hpp"
#include "launcher/staging/shipment.hpp"
#include "launcher/wire/transfer.pb.h"

namespace muster::staging {

/// Puts returned files into the job's folder. Each is written under a hidden name, and gets its own only once every
/// host has reported. So no file is seen half written, and which node's keeps a shared name does not depend on speed.
class Delivery {
 public:
  /// If some nodes worked in the job's folder itself, `in_place_since` says from when on files there are theirs.
  Delivery(const Shipment& shipment, std::optional<timespec> in_place_since);
  Delivery(const Delivery&) = delete;
  Delivery& operator=(const Delivery&) = delete;
  ~Delivery();

  void take(size_t host, const wire::Parcel& parcel);
  /// With `for_next_attempt`, the files go into the shipment's checkpoint too. Without it, that is removed.
  void commit(bool for_next_attempt);
  /// Names in transfer_output_remaps that no returned file had.
  std::vector<std::string> unused_remaps() const;

  /// The first of each host that had one.
  const std::map<size_t, std::string>& failures() const { return failures_; }
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  struct Copy {
    uint32_t node = 0;
    std::string name;
    std::string hidden;
  };
  struct Arriving {
    std::string destination;
    Copy copy;
    os::Fd file;
  };

  void begin(size_t host, const wire::Piece& piece);
  void write(size_t host, const wire::Piece& piece);
  void discard(size_t host);
  std::string prepare_destination(const NodeFiles& node, const std::string& name, bool is_folder);
  void commit_copies(const std::string& destination, std::vector<Copy>& copies);
  void save_checkpoint();
  bool is_taken(const std::string& path) const;

  const Shipment& shipment_;
  std::optional<timespec> in_place_since_;
  std::set<std::string> protected_;
  std::set<std::string> used_remaps_;
  std::map<size_t, Arriving> arriving_;
  /// By destination.
  std::map<std::string, std::vector<Copy>> arrived_;
  std::map<size_t, std::string> failures_;
  std::vector<std::string> notes_;
};

}  // namespace muster::staging
