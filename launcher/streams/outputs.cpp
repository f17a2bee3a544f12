#include "launcher/streams/outputs.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "launcher/os/process.hpp"

namespace muster::streams {
namespace {

/// How long one rank's unfinished line keeps the others waiting.
constexpr std::chrono::seconds kLongestHold{2};

}  // namespace

class Outputs::Sink {
 public:
  Sink(Outputs& outputs, os::Fd fd, const std::string& name)
      : writer(outputs.loop_, std::move(fd), [&outputs, name](int error) { outputs.on_error_(name, error); }),
        merger([this, &outputs](std::string bytes, Receipt receipt) {
          ++outputs.unwritten_;
          writer.write(std::move(bytes), Receipt(nullptr, [&outputs, receipt](void*) { outputs.count_written(); }));
        }),
        hold_(outputs.loop_) {}

  void limit_hold() {
    if (!merger.is_holding()) return hold_.cancel();
    if (std::exchange(awaited_line_, merger.open_line_number()) == merger.open_line_number() && hold_.running()) return;
    hold_.start(kLongestHold, [this] {
      merger.break_line();
      limit_hold();
    });
  }

  Writer writer;
  LineMerger merger;

 private:
  os::Timer hold_;
  uint64_t awaited_line_ = 0;
};

Outputs::Outputs(os::EventLoop& loop, std::function<void(const std::string&, int)> on_error)
    : loop_(loop), on_error_(std::move(on_error)), flushed_(loop) {}

Outputs::~Outputs() { on_flushed_ = nullptr; }

Outputs::Sink& Outputs::open(const Destination& destination) {
  const bool is_file = !destination.path.empty();
  const std::string name = is_file                                   ? destination.path
                           : destination.descriptor == STDOUT_FILENO ? "standard output"
                                                                     : "standard error";
  if (const auto found = by_name_.find(name); found != by_name_.end()) return *found->second;
  constexpr size_t kOtherDescriptors = 1024;
  if (is_file) os::allow_open_files(2 * by_file_.size() + kOtherDescriptors);
  std::error_code left_to_open;
  if (destination.make_folders)
    std::filesystem::create_directories(std::filesystem::path(name).parent_path(), left_to_open);
  os::Fd fd = is_file ? os::open_file(name, O_WRONLY | O_CREAT | O_APPEND | (destination.append ? 0 : O_TRUNC))
                      : os::duplicate(destination.descriptor);
  struct stat status{};
  ::fstat(fd.get(), &status);
  std::unique_ptr<Sink>& sink = by_file_[{status.st_dev, status.st_ino}];
  if (!sink) sink = std::make_unique<Sink>(*this, std::move(fd), name);
  return *(by_name_[name] = sink.get());
}

void Outputs::write(Sink& sink, Piece piece) {
  sink.merger.add(std::move(piece));
  sink.limit_hold();
}

void Outputs::flush(os::Callback on_done) {
  ++unwritten_;
  for (const auto& [file, sink] : by_file_) {
    while (sink->merger.is_holding()) sink->merger.break_line();
    sink->writer.flush();
  }
  on_flushed_ = std::move(on_done);
  count_written();
}

void Outputs::count_written() {
  if (--unwritten_ == 0 && on_flushed_) flushed_.start({}, std::exchange(on_flushed_, nullptr));
}

}  // namespace muster::streams
