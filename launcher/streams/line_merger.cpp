#include "launcher/streams/line_merger.hpp"

#include <algorithm>

namespace muster::streams {
namespace {

constexpr size_t kBytesSampled = 4096;

std::string with_labels(std::string_view text, const std::string& label, bool continues_line) {
  std::string labelled;
  while (!text.empty()) {
    const size_t length = std::min(text.find('\n'), text.size() - 1) + 1;
    if (!std::exchange(continues_line, false)) labelled += label;
    labelled += text.substr(0, length);
    text.remove_prefix(length);
  }
  return labelled;
}

}  // namespace

void LineMerger::add(Piece piece) {
  if (!may_pass(piece)) return held_.push_back(std::move(piece));
  pass(std::move(piece));
  pass_held();
}

void LineMerger::break_line() {
  if (open_) open_->abandoned = true;
  pass_held();
}

bool LineMerger::may_pass(const Piece& piece) const {
  return !open_ || open_->abandoned || binary_ || open_->writer == piece.writer;
}

void LineMerger::pass_held() {
  for (;;) {
    const auto next = std::find_if(held_.begin(), held_.end(), [this](const Piece& piece) { return may_pass(piece); });
    if (next == held_.end()) return;
    Piece piece = std::move(*next);
    held_.erase(next);
    pass(std::move(piece));
  }
}

void LineMerger::pass(Piece piece) {
  const bool same_writer = open_ && open_->writer == piece.writer;
  const bool same_stream = same_writer && open_->is_error == piece.is_error;
  if (piece.data.empty()) {
    if (same_stream && piece.ends) open_->abandoned = true;
    return;
  }
  const bool labelled = !piece.label.empty();
  binary_ = binary_ || (!labelled && std::string_view(piece.data).substr(0, kBytesSampled).contains('\0'));
  if (open_ && !same_stream && (labelled || (!same_writer && !binary_))) write_("\n", nullptr);
  if (!same_stream || open_->abandoned || piece.data.contains('\n')) ++opened_lines_;
  open_.reset();
  if (piece.data.back() != '\n') open_ = {piece.writer, piece.is_error, piece.ends};
  write_(labelled ? with_labels(piece.data, piece.label, same_stream) : std::move(piece.data),
         std::move(piece.receipt));
}

}  // namespace muster::streams
