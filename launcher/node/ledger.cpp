#include "launcher/node/ledger.hpp"

#include <fcntl.h>

#include <algorithm>
#include <format>
#include <map>

#include "launcher/os/failure.hpp"
#include "launcher/pool/daemon/daemon.hpp"
#include "launcher/pool/daemon/log.hpp"
#include "rank_mapper/text.hpp"

namespace muster::node {
namespace {

constexpr int kLinesBetweenCompactions = 4096;

/// A line starts with its line break, so one that was cut short spoils no other.
std::string line_of(const LedgerEntry& entry) {
  std::vector<std::string> cpus;
  for (const int cpu : entry.cpus) cpus.push_back(std::to_string(cpu));
  return std::format("\n{}\t{}\t{}\t{}", entry.run, entry.keeper, join(cpus, ","), join(entry.gpus, ","));
}

}  // namespace

Ledger::Ledger(std::string path)
    : path_(std::move(path)), file_(os::open_file(path_, O_WRONLY | O_CREAT | O_APPEND, 0600)) {
  for (const LedgerEntry& entry : read()) last_run_ = std::max(last_run_, entry.run);
  compact();
}

std::vector<LedgerEntry> Ledger::read() const {
  std::vector<LedgerEntry> entries;
  const std::string text = os::read_file_or_empty(path_);
  for (const std::string_view line : words(text, "\n")) {
    const std::vector<std::string_view> fields = split(line, '\t');
    if (fields.size() != 4) continue;
    LedgerEntry& entry = entries.emplace_back();
    entry.run = parse_integer(fields[0]).value_or(0);
    entry.keeper = fields[1];
    for (const std::string_view cpu : words(fields[2], ","))
      entry.cpus.push_back(static_cast<int>(parse_integer(cpu).value_or(0)));
    for (const std::string_view gpu : words(fields[3], ",")) entry.gpus.emplace_back(gpu);
  }
  return entries;
}

std::vector<LedgerEntry> Ledger::live_entries() const {
  std::map<std::string, LedgerEntry> latest;
  for (const LedgerEntry& entry : read()) latest[entry.keeper] = entry;
  std::vector<LedgerEntry> entries;
  for (auto& [keeper, entry] : latest) {
    if (pool::marked_process(keeper)) entries.push_back(std::move(entry));
  }
  return entries;
}

void Ledger::compact() {
  appended_ = 0;
  std::string text = line_of({last_run_});
  for (const LedgerEntry& entry : live_entries()) text += line_of(entry);
  try {
    os::write_file(path_ + ".new", text);
    check(::rename((path_ + ".new").c_str(), path_.c_str()), "replace " + path_);
    file_ = os::open_file(path_, O_WRONLY | O_APPEND);
  } catch (const Failure& failure) {
    pool::log_warning(failure.what());
  }
}

void Ledger::append(const LedgerEntry& entry) {
  last_run_ = std::max(last_run_, entry.run);
  if (const int error = os::write_all(file_.get(), line_of(entry))) {
    throw Failure(std::format("cannot write {}: {}", path_, error_text(error)));
  }
  if (++appended_ == kLinesBetweenCompactions) compact();
}

}  // namespace muster::node
