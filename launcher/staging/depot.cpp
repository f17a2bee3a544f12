#include "launcher/staging/depot.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/staging/paths.hpp"
#include "launcher/staging/sighting.hpp"
#include "launcher/wire/job.pb.h"

namespace muster::staging {
namespace {

namespace fs = std::filesystem;

constexpr size_t kOwnDescriptors = 128;

auto version_of(const struct stat& status) {
  return std::tuple(status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

bool leads_into(const std::string& link, const std::string& folder) {
  std::error_code ignored;
  return part_after(fs::canonical(folder, ignored).native(), fs::canonical(link, ignored).native()).has_value();
}

}  // namespace

Depot::Depot(os::EventLoop& loop, std::string scratch, wire::Link& leader, MakeFolder make_folder)
    : loop_(loop), scratch_(std::move(scratch)), leader_(leader), make_folder_(std::move(make_folder)) {}

void Depot::send(wire::Transfer& transfer) const {
  wire::ToLeader message;
  message.mutable_transfer()->Swap(&transfer);
  leader_.send(message);
}

void Depot::take(const wire::Transfer& message) {
  if (message.has_look()) return answer(message.look());
  if (message.has_credit() && sender_) return sender_->add_credit();
  if (message.has_collect()) return collect(message.collect());
  if (message.has_settle() && on_settled_) {
    sender_.reset();
    keep_scratch(message.settle().keep());
    return std::exchange(on_settled_, nullptr)();
  }
  try {
    if (message.has_stage() && !closed_) stage(message.stage());
    if (message.has_parcel() && unpacking_) unpack(message.parcel());
  } catch (const std::exception& error) {
    fail(error.what());
  }
}

void Depot::answer(const wire::Look& look) const {
  wire::Transfer reply;
  wire::Seen& seen = *reply.mutable_seen();
  for (const wire::Sighting& sighting : look.sightings()) seen.add_answers(sees(sighting));
  send(reply);
}

void Depot::stage(const wire::Stage& order) {
  os::allow_open_files(order.nodes_size() + kOwnDescriptors);
  for (const uint32_t node : order.nodes()) staged_.mutable_staged()->add_folders(folders_[node] = make_folder_(node));
  // Made now, while there is room for it. Giving it its name later needs none.
  os::write_file(scratch_ + "/.mark", "Muster kept this folder because it could not deliver all of a job's outputs.\n");
  unpacking_ = true;
}

void Depot::unpack(const wire::Parcel& parcel) {
  for (const wire::Piece& piece : parcel.pieces()) {
    if (piece.kind() == wire::Piece::FILE) {
      modified_ = piece.modified_s();
      restored_ = piece.restored();
    }
    for (const wire::Piece::Place& place : piece.places()) {
      if (parcel.common()) {
        for (const auto& [node, folder] : folders_) create(piece, folder, place.name());
      } else {
        create(piece, folders_.at(place.node()), place.name());
      }
    }
    for (const OpenFile& file : open_) {
      if (const int error = os::write_all(file.fd.get(), piece.data()))
        throw Failure(std::format("cannot write {}: {}", file.path, error_text(error)));
    }
    if (piece.ends()) finish_files();
  }
  if (parcel.common()) return;
  if (parcel.last()) {
    unpacking_ = false;
    is_staged_ = true;
    return send(staged_);
  }
  wire::Transfer credit;
  credit.set_credit(true);
  send(credit);
}

void Depot::create(const wire::Piece& piece, const std::string& folder, const std::string& name) {
  const std::string path = joined(folder, name);
  std::error_code ignored;  // What follows then fails, and says why.
  // An earlier input may be a link to one of the user's own folders, and nothing is to be written there.
  fs::path step = folder;
  for (const fs::path& part : fs::path(name)) {
    if (fs::is_symlink(step /= part, ignored)) fs::remove(step, ignored);
  }
  fs::create_directories(piece.kind() == wire::Piece::FOLDER ? fs::path(path) : fs::path(path).parent_path(), ignored);
  const std::string action = "make " + path;
  if (piece.kind() == wire::Piece::FOLDER) {
    check(::chmod(path.c_str(), piece.mode() | S_IRWXU), action);
    return;
  }
  ::unlink(path.c_str());  // Of two inputs with one name, the later counts.
  if (piece.kind() == wire::Piece::LINK) {
    check(::symlink(piece.data().c_str(), path.c_str()), action);
    return;
  }
  open_.push_back({path, os::open_file(path, O_WRONLY | O_CREAT | O_EXCL)});
  check(::fchmod(open_.back().fd.get(), piece.mode()), action);
}

/// Inputs keep their time, so that a change shows even if it comes within one tick of the clock.
void Depot::finish_files() {
  const std::array<timespec, 2> times = {timespec{0, UTIME_OMIT}, timespec{modified_, 0}};
  for (const OpenFile& file : std::exchange(open_, {})) {
    struct stat status{};
    ::futimens(file.fd.get(), times.data());
    ::fstat(file.fd.get(), &status);
    if (!restored_) inputs_[fs::path(file.path).lexically_normal()] = version_of(status);
  }
}

void Depot::fail(const std::string& why) {
  unpacking_ = false;
  open_.clear();
  staged_.mutable_staged()->set_failure(why);
  send(staged_);
}

void Depot::close(os::Callback on_settled) {
  closed_ = true;
  unpacking_ = false;
  if (!is_staged_) return on_settled();
  on_settled_ = std::move(on_settled);
  wire::Transfer message;
  message.set_finished(true);
  send(message);
}

void Depot::keep_scratch(bool keep) const {
  const std::string mark = scratch_ + kKeepMark;
  keep ? ::rename((scratch_ + "/.mark").c_str(), mark.c_str()) : ::unlink(mark.c_str());
}

void Depot::collect(const wire::Collect& order) {
  keep_scratch(true);
  std::vector<Source> sources;
  std::map<uint32_t, wire::Collect::Node> wishes;
  wire::Transfer reply;
  wire::Found& found = *reply.mutable_found();
  for (const wire::Collect::Node& wish : order.nodes()) {
    const std::string& folder = folders_.at(wish.node());
    wishes[wish.node()] = wish;
    if (wish.changed()) sources.push_back({folder, {{wish.node()}}});
    if (wish.changed() && !wish.deep()) list_written_folders(folder, found);
    for (const wire::Collect::Named& named : wish.named()) {
      const std::string path = fs::path(folder) / named.path();
      if (::access(path.c_str(), F_OK) != 0) continue;
      found.add_paths(named.path());
      Entry entry{{path, {{wish.node(), named.name()}}}};
      ::stat(path.c_str(), &entry.status);
      if (is_output(entry, wish)) sources.push_back(std::move(entry.source));
    }
  }
  send(reply);
  auto wanted = [this, wishes](const Entry& entry) { return is_output(entry, wishes.at(entry.source.places[0].node)); };
  sender_.emplace(loop_, Walk(std::move(sources), std::move(wanted)), order.window(),
                  [this](wire::Transfer& parcel) { send(parcel); });
}

void Depot::list_written_folders(const std::string& folder, wire::Found& found) const {
  const auto is_written = [this](const fs::directory_entry& file) {
    Entry entry{{file.path()}};
    return !file.path().native().contains("/__pycache__/") && ::lstat(file.path().c_str(), &entry.status) == 0 &&
           S_ISREG(entry.status.st_mode) && !is_unchanged_input(entry);
  };
  try {
    for (const fs::directory_entry& top : fs::directory_iterator(folder)) {
      const std::string name = top.path().filename();
      if (top.is_symlink() || !top.is_directory() || name.starts_with('.')) continue;
      if (std::ranges::any_of(fs::recursive_directory_iterator(top), is_written)) found.add_folders_left(name + "/");
    }
  } catch (const fs::filesystem_error&) {
    return;  // It is only a remark.
  }
}

bool Depot::is_unchanged_input(const Entry& entry) const {
  const auto input = inputs_.find(fs::path(entry.source.path).lexically_normal());
  return input != inputs_.end() && input->second == version_of(entry.status);
}

bool Depot::is_output(const Entry& entry, const wire::Collect::Node& wish) const {
  const std::string& name = entry.source.places[0].name;
  if (name == ".job.ad" || name == ".machine.ad") return entry.source.named;
  if (!wish.changed()) {
    const auto holds_it = [&](const std::string& input) { return input.empty() || part_after(input, name); };
    const bool keeps_its_place =
        fs::path(entry.source.path).lexically_normal() == fs::path(folders_.at(wish.node())) / name;
    return !keeps_its_place || std::ranges::none_of(wish.only_if_changed(), holds_it) || !is_unchanged_input(entry);
  }
  if (S_ISDIR(entry.status.st_mode)) return wish.deep();
  if (!S_ISREG(entry.status.st_mode)) return false;
  // A link to a file elsewhere is the job's way to read that file, and none of its work.
  if (fs::is_symlink(entry.source.path) && !leads_into(entry.source.path, folders_.at(wish.node()))) return false;
  return !is_unchanged_input(entry);
}

}  // namespace muster::staging
