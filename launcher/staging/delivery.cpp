#include "launcher/staging/delivery.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <format>
#include <fstream>
#include <tuple>

#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/staging/checkpoint.hpp"
#include "launcher/staging/paths.hpp"

namespace muster::staging {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNowhere = "/dev/null";

[[noreturn]] void cannot_write(const std::string& path, const std::string& why) {
  throw Failure(std::format("cannot write {}: {}", path, why));
}

bool have_same_bytes(const std::string& one, const std::string& other) {
  constexpr std::streamsize kBlockBytes = 64 << 10;
  std::error_code ignored;
  if (fs::file_size(one, ignored) != fs::file_size(other, ignored)) return false;
  std::ifstream left(one, std::ios::binary);
  std::ifstream right(other, std::ios::binary);
  std::string left_block(kBlockBytes, '\0');
  std::string right_block = left_block;
  while (left && right && left_block == right_block) {
    left.read(left_block.data(), kBlockBytes);
    right.read(right_block.data(), kBlockBytes);
  }
  return left.eof() && right.eof() && left_block == right_block;
}

/// The folder that the job's owner chose for `name`, and the rest of the way, which the job chose.
std::pair<fs::path, fs::path> route_of(const NodeFiles& node, const fs::path& name, bool is_folder,
                                       std::set<std::string>& used_remaps) {
  for (fs::path start = name; !start.empty(); start = start.parent_path()) {
    const auto remap = node.remaps.find(start);
    if (remap == node.remaps.end()) continue;
    used_remaps.insert(remap->first);
    const fs::path target = remap->second;
    if (target == kNowhere) return {};
    if (start != name || is_folder) return {target, name.lexically_relative(start)};
    std::error_code ignored;
    if (!target.has_filename() || fs::is_directory(target, ignored)) return {target, name.filename()};
    return {target.parent_path(), target.filename()};
  }
  return {node.folder, name};
}

}  // namespace

Delivery::Delivery(const Shipment& shipment, std::optional<timespec> in_place_since)
    : shipment_(shipment), in_place_since_(in_place_since) {
  std::error_code ignored;
  for (const std::string& path : shipment.protected_paths) protected_.insert(fs::weakly_canonical(path, ignored));
}

Delivery::~Delivery() {
  while (!arriving_.empty()) discard(arriving_.begin()->first);
  for (const auto& [destination, copies] : arrived_) {
    for (const Copy& copy : copies) ::unlink(copy.hidden.c_str());
  }
}

void Delivery::take(size_t host, const wire::Parcel& parcel) {
  if (!parcel.failure().empty()) failures_.try_emplace(host, parcel.failure());
  for (const wire::Piece& piece : parcel.pieces()) {
    try {
      if (piece.kind() != wire::Piece::MORE) begin(host, piece);
      if (arriving_.contains(host)) write(host, piece);
    } catch (const std::exception& error) {
      failures_.try_emplace(host, error.what());
      discard(host);
    }
  }
}

void Delivery::discard(size_t host) {
  if (const auto file = arriving_.extract(host)) ::unlink(file.mapped().copy.hidden.c_str());
}

void Delivery::begin(size_t host, const wire::Piece& piece) {
  discard(host);
  const wire::Piece::Place place = piece.places().empty() ? wire::Piece::Place() : piece.places(0);
  if (place.node() >= shipment_.nodes.size() || shipment_.nodes[place.node()].host != host ||
      !is_plain_name(place.name()))
    throw Failure(std::format("'{}' is not a name inside the job's folder", place.name()));
  if (piece.kind() == wire::Piece::LINK) {
    notes_.push_back(
        std::format("node {}'s {} is a link that leads to no file, and was not returned", place.node(), place.name()));
    return;
  }
  const bool is_folder = piece.kind() == wire::Piece::FOLDER;
  std::string destination = prepare_destination(shipment_.nodes[place.node()], place.name(), is_folder);
  if (is_folder || destination.empty()) return;
  std::string hidden = fs::path(destination).replace_filename(".muster-" + os::random_hex(16));
  os::Fd file(::open(hidden.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, piece.mode() & 0777));
  if (!file) cannot_write(destination, error_text(errno));
  arriving_[host] = {std::move(destination), {place.node(), place.name(), std::move(hidden)}, std::move(file)};
}

/// Makes the folders on the way. Returns a path without links, or nothing if the file is not wanted.
std::string Delivery::prepare_destination(const NodeFiles& node, const std::string& name, bool is_folder) {
  const auto [chosen, rest] = route_of(node, name, is_folder, used_remaps_);
  if (chosen.empty()) return "";
  const std::string shown = (chosen / rest).lexically_normal();
  std::error_code error;
  // A job's folder that has gone was removed or unmounted, and is not to be made again.
  if (chosen != node.folder) fs::create_directories(chosen, error);
  const fs::path base = error ? fs::path() : fs::canonical(chosen, error);
  if (error) cannot_write(shown, error.message());
  const fs::path folder = fs::weakly_canonical(base / (is_folder ? rest : rest.parent_path()), error);
  if (!error && base != "/" && !part_after(base.native(), folder.native()))
    cannot_write(shown,
                 std::format("a link leads out of {}; name its target in transfer_output_remaps", base.native()));
  if (!error) fs::create_directories(folder, error);
  if (error) cannot_write(shown, error.message());
  return folder / rest.filename();
}

void Delivery::write(size_t host, const wire::Piece& piece) {
  Arriving& arriving = arriving_.at(host);
  if (const int error = os::write_all(arriving.file.get(), piece.data()))
    cannot_write(arriving.destination, error_text(error));
  if (!piece.ends()) return;
  // A network file system reports a full disk only now.
  if (::close(arriving.file.release()) != 0) cannot_write(arriving.destination, error_text(errno));
  arrived_[arriving.destination].push_back(std::move(arriving.copy));
  arriving_.erase(host);
}

void Delivery::commit(bool for_next_attempt) {
  while (!arriving_.empty()) discard(arriving_.begin()->first);
  if (!shipment_.checkpoint.empty()) for_next_attempt ? save_checkpoint() : Checkpoint(shipment_.checkpoint).remove();
  for (auto& [destination, copies] : arrived_) commit_copies(destination, copies);
  arrived_.clear();
}

void Delivery::save_checkpoint() {
  Checkpoint checkpoint(shipment_.checkpoint);
  try {
    for (const auto& [destination, copies] : arrived_) {
      for (const Copy& copy : copies) checkpoint.add(copy.node, copy.name, copy.hidden);
    }
  } catch (const fs::filesystem_error& error) {
    checkpoint.remove();
    notes_.push_back(std::format("the next attempt will start afresh: cannot write {}: {}", shipment_.checkpoint,
                                 error.code().message()));
  }
}

std::vector<std::string> Delivery::unused_remaps() const {
  std::set<std::string> names;
  for (const NodeFiles& node : shipment_.nodes) {
    for (const auto& [name, target] : node.remaps) {
      if (!used_remaps_.contains(name) && target != kNowhere) names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

bool Delivery::is_taken(const std::string& path) const {
  if (protected_.contains(path)) return true;
  struct stat status{};
  return in_place_since_ && ::lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         std::tie(status.st_mtim.tv_sec, status.st_mtim.tv_nsec) >=
             std::tie(in_place_since_->tv_sec, in_place_since_->tv_nsec);
}

/// The lowest node's file gets the name. Each different one becomes NAME.nodeN.
void Delivery::commit_copies(const std::string& destination, std::vector<Copy>& copies) {
  std::ranges::stable_sort(copies, {}, &Copy::node);
  std::vector<std::string> kept;
  if (is_taken(destination)) kept.push_back(destination);
  std::optional<std::string> first_renamed;
  for (const Copy& copy : copies) {
    const auto same =
        std::ranges::find_if(kept, [&](const std::string& path) { return have_same_bytes(path, copy.hidden); });
    std::string path = same != kept.end() ? *same : destination;
    if (same == kept.end() && !kept.empty()) {
      path += std::format(".node{}", copy.node);
      while (arrived_.contains(path) || is_taken(path) || std::ranges::contains(kept, path)) path += '_';
      if (!first_renamed) first_renamed = std::format("node {}'s is {}", copy.node, fs::path(path).filename().native());
    }
    if (same == kept.end() && ::rename(copy.hidden.c_str(), path.c_str()) != 0) {
      failures_.try_emplace(shipment_.nodes[copy.node].host,
                            std::format("cannot write {}: {}", path, error_text(errno)));
    } else if (same == kept.end()) {
      kept.push_back(path);
    }
    ::unlink(copy.hidden.c_str());
  }
  if (first_renamed)
    notes_.push_back(std::format("kept {} different files named {}; {}", kept.size(), destination, *first_renamed));
}

}  // namespace muster::staging
