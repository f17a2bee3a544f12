// Finding out whether another host sees the files that this one does.
#pragma once

#include <map>
#include <string>

#include "launcher/staging/shipment.hpp"
#include "launcher/wire/transfer.pb.h"

namespace muster::staging {

uint64_t own_mount_namespace();

bool sees(const wire::Sighting& sighting);

/// For an input that travels only to hosts that lack it.
wire::Sighting sighting_of(const Input& input);

/// Makes the questions that only a host with the same folder answers with yes.
class FolderTests {
 public:
  FolderTests() = default;
  FolderTests(const FolderTests&) = delete;
  FolderTests& operator=(const FolderTests&) = delete;
  ~FolderTests() { remove_marks(); }

  /// Under one kernel, device and inode settle it. Other machines number their devices differently, and clones of one
  /// disk agree in all else, so those are asked for a file that is made for the purpose.
  wire::Sighting for_folder(const std::string& folder, bool same_machine);

  void remove_marks();

 private:
  /// By folder. Empty where none can be made.
  std::map<std::string, std::string> marks_;
};

}  // namespace muster::staging
