#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "launcher/staging/sender.hpp"
#include "launcher/wire/link.hpp"

namespace muster::staging {

/// An agent's side of transfer.proto: fills its nodes' scratch folders, and sends back what the job left there.
class Depot {
 public:
  /// Makes a node's folder inside the scratch folder, and returns it.
  using MakeFolder = std::function<std::string(uint32_t node)>;

  Depot(os::EventLoop& loop, std::string scratch, wire::Link& leader, MakeFolder make_folder);

  void take(const wire::Transfer& message);

  /// The job's processes are gone. Calls back once the leader has all that it wants: at once, if nothing was staged.
  void close(os::Callback on_settled);

 private:
  /// What shows that a file has changed.
  using Version = std::tuple<ino_t, off_t, time_t, long>;
  struct OpenFile {
    std::string path;
    os::Fd fd;
  };

  void send(wire::Transfer& transfer) const;
  void answer(const wire::Look& look) const;
  void stage(const wire::Stage& order);
  void unpack(const wire::Parcel& parcel);
  void create(const wire::Piece& piece, const std::string& folder, const std::string& name);
  void finish_files();
  void fail(const std::string& why);
  void keep_scratch(bool keep) const;
  void collect(const wire::Collect& order);
  void list_written_folders(const std::string& folder, wire::Found& found) const;
  bool is_unchanged_input(const Entry& entry) const;
  bool is_output(const Entry& entry, const wire::Collect::Node& wish) const;

  os::EventLoop& loop_;
  std::string scratch_;
  wire::Link& leader_;
  MakeFolder make_folder_;
  std::map<uint32_t, std::string> folders_;
  wire::Transfer staged_;
  bool unpacking_ = false;
  bool is_staged_ = false;
  bool closed_ = false;
  /// Of the file at hand.
  time_t modified_ = 0;
  bool restored_ = false;
  std::vector<OpenFile> open_;
  std::map<std::string, Version> inputs_;
  std::optional<Sender> sender_;
  os::Callback on_settled_;
};

}  // namespace muster::staging
