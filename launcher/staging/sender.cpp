#include "launcher/staging/sender.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <format>

#include "launcher/os/failure.hpp"

namespace muster::staging {
namespace {

constexpr size_t kParcelBytes = size_t{120} << 10;
/// What an entry counts for beside its data, so that a parcel of empty files takes no longer than a full one.
constexpr size_t kEntryBytes = 1024;
constexpr mode_t kPermissions = 0777;

size_t fail(wire::Parcel& parcel, const std::string& path, const std::string& why) {
  if (parcel.failure().empty()) parcel.set_failure(std::format("cannot read {}: {}", path, why));
  return kEntryBytes;
}

wire::Piece& add_piece(wire::Parcel& parcel, wire::Piece::Kind kind, const Entry& entry) {
  wire::Piece& piece = *parcel.add_pieces();
  piece.set_kind(kind);
  for (const Place& place : entry.source.places) {
    wire::Piece::Place& added = *piece.add_places();
    added.set_node(place.node);
    added.set_name(place.name);
  }
  piece.set_mode((entry.status.st_mode & kPermissions) | (entry.source.executable ? S_IXUSR : 0));
  piece.set_modified_s(entry.status.st_mtime);
  piece.set_restored(entry.source.restored);
  return piece;
}

}  // namespace

uint32_t parcel_window(size_t link_count) { return std::clamp<size_t>(256 / link_count, 2, 16); }

uint64_t payload_of(const wire::Parcel& parcel) {
  uint64_t bytes = 0;
  for (const wire::Piece& piece : parcel.pieces()) bytes += piece.kind() == wire::Piece::LINK ? 0 : piece.data().size();
  return bytes;
}

Sender::Sender(os::EventLoop& loop, Walk walk, uint32_t window, std::function<void(wire::Transfer&)> on_parcel)
    : walk_(std::move(walk)), credit_(window), on_parcel_(std::move(on_parcel)), turn_(loop) {
  send_soon();
}

void Sender::add_credit() {
  ++credit_;
  send_soon();
}

void Sender::send_soon() {
  if (!done_ && credit_ > 0 && !turn_.running()) turn_.start({}, [this] { send_parcel(); });
}

void Sender::send_parcel() {
  wire::Transfer message;
  wire::Parcel& parcel = *message.mutable_parcel();
  size_t used = file_ ? read_into(*parcel.add_pieces(), kParcelBytes, parcel) : 0;
  while (!file_ && !done_ && used < kParcelBytes) {
    const std::optional<Entry> entry = walk_.next();
    done_ = !entry;
    if (entry) used += begin(*entry, parcel);
    if (file_)
      used += read_into(*parcel.mutable_pieces()->rbegin(), kParcelBytes - std::min(used, kParcelBytes), parcel);
  }
  sent_bytes_ += payload_of(parcel);
  if (total_bytes_ == 0 && sent_bytes_ > 2 * kParcelBytes) total_bytes_ = sent_bytes_ + measure_rest();
  parcel.set_total_bytes(total_bytes_);
  parcel.set_last(done_);
  --credit_;
  on_parcel_(message);
  send_soon();
}

size_t Sender::begin(const Entry& entry, wire::Parcel& parcel) {
  const Source& source = entry.source;
  if (entry.error != 0) return fail(parcel, source.path, error_text(entry.error));
  if (S_ISDIR(entry.status.st_mode)) {
    if (!source.places[0].name.empty()) add_piece(parcel, wire::Piece::FOLDER, entry);
  } else if (source.places[0].name.empty()) {
    return fail(parcel, source.path, error_text(ENOTDIR));
  } else if (S_ISLNK(entry.status.st_mode)) {
    add_piece(parcel, wire::Piece::LINK, entry).set_data(std::filesystem::read_symlink(source.path));
  } else if (S_ISREG(entry.status.st_mode)) {
    file_.reset(::open(source.path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file_) return fail(parcel, source.path, error_text(errno));
    file_path_ = source.path;
    left_in_file_ = entry.status.st_size;
    add_piece(parcel, wire::Piece::FILE, entry);
  } else if (source.named) {
    return fail(parcel, source.path, "it is neither a file nor a folder");
  }
  return kEntryBytes + source.places.size() * source.places[0].name.size();
}

/// A file is sent at the size that it had when it was found, so one that keeps growing still has an end.
size_t Sender::read_into(wire::Piece& piece, size_t room, wire::Parcel& parcel) {
  std::string& data = *piece.mutable_data();
  data.resize(std::min<uint64_t>(room, left_in_file_));
  const ssize_t count = ::read(file_.get(), data.data(), data.size());
  if (count < 0) fail(parcel, file_path_, error_text(errno));
  const bool shrank = count == 0 && !data.empty();
  data.resize(std::max<ssize_t>(count, 0));
  left_in_file_ -= data.size();
  piece.set_ends(count >= 0 && (left_in_file_ == 0 || shrank));
  if (count < 0 || piece.ends()) file_.reset();
  return data.size();
}

uint64_t Sender::measure_rest() const {
  uint64_t bytes = file_ ? left_in_file_ : 0;
  Walk rest = walk_;
  while (const std::optional<Entry> entry = rest.next())
    bytes += S_ISREG(entry->status.st_mode) ? entry->status.st_size : 0;
  return bytes;
}

}  // namespace muster::staging
