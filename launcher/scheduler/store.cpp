#include "launcher/scheduler/store.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/pool/daemon/daemon.hpp"
#include "launcher/pool/pool_folder.hpp"
#include "rank_mapper/text.hpp"

namespace muster::scheduler {
namespace {

using Row = Database::Row;

constexpr int64_t kSchemaVersion = 1;
constexpr std::string_view kUsage = "usage ";
constexpr std::string_view kUsageTime = "usage_at ";
constexpr double kUsageScale = 1e9;

/// `text` is as `own_text` writes it. Picking lines is ten times faster than parsing them.
classad::Ad parse_ad(std::string_view text, Only only, std::shared_ptr<const classad::Ad> parent = nullptr) {
  if (only == nullptr) return classad::Ad::parse(text, std::move(parent));
  std::string kept;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    const std::string_view line = text.substr(start, end - start);
    const auto is_named = [&](const std::string& name) {
      return line.size() > name.size() && line[name.size()] == ' ' &&
             equal_ignoring_case(line.substr(0, name.size()), name);
    };
    if (line.starts_with('\'') || std::ranges::any_of(*only, is_named)) kept.append(line).push_back('\n');
  }
  return classad::Ad::parse(kept, std::move(parent));
}

}  // namespace

Store::Store(const std::string& folder)
    : path_(pool::queue_file(folder)),
      database_(path_),
      counter_(os::open_file(folder + "/last-cluster", O_RDWR | O_CREAT, 0600)) {
  database_.run("PRAGMA locking_mode = EXCLUSIVE");
  create_or_check_schema();
  database_.run("SELECT max(id) FROM clusters", {}, [&](const Row& row) { last_cluster_ = row.integer(0); });
  const std::string noted = os::read_all(counter_.get(), "the last cluster's number", 4096);
  last_cluster_ = std::max(last_cluster_, parse_integer(trim(noted)).value_or(0));
}

void Store::create_or_check_schema() {
  int64_t version = 0;
  database_.run("PRAGMA user_version", {}, [&](const Row& row) { version = row.integer(0); });
  if (version > kSchemaVersion) {
    throw Failure(std::format("the queue file {} is in format {}, and this Muster knows only {}; use a newer release",
                              path_, version, kSchemaVersion));
  }
  database_.run("PRAGMA journal_mode = WAL");
  database_.run("PRAGMA synchronous = FULL");
  database_.run("PRAGMA journal_size_limit = 8388608");
  if (version == kSchemaVersion) return;
  database_.transaction([&] {
    database_.run("CREATE TABLE numbers (name BLOB PRIMARY KEY, value INTEGER) WITHOUT ROWID");
    database_.run("CREATE TABLE hosts (name BLOB PRIMARY KEY, record BLOB) WITHOUT ROWID");
    database_.run("CREATE TABLE clusters (id INTEGER PRIMARY KEY, record BLOB)");
    database_.run(
        "CREATE TABLE jobs (cluster INTEGER, proc INTEGER, ads BLOB, PRIMARY KEY (cluster, proc)) WITHOUT ROWID");
    database_.run("CREATE TABLE runs (id INTEGER PRIMARY KEY, record BLOB)");
    database_.run(
        "CREATE TABLE history (position INTEGER PRIMARY KEY, cluster INTEGER, proc INTEGER, exit_code INTEGER, "
        "has_notes INTEGER, ad BLOB)");
    database_.run("CREATE INDEX history_by_job ON history (cluster, proc)");
    database_.run("CREATE INDEX remarkable ON history (cluster, proc) WHERE exit_code != 0 OR has_notes");
    database_.run("PRAGMA user_version = 1");
  });
}

int64_t Store::number(std::string_view name) {
  int64_t value = 0;
  database_.run("SELECT value FROM numbers WHERE name = ?", {name}, [&](const Row& row) { value = row.integer(0); });
  return value;
}

void Store::set_number(std::string_view name, int64_t value) {
  database_.run("REPLACE INTO numbers VALUES (?, ?)", {name, value});
}

template <typename Message>
Message Store::parse(std::string_view bytes) const {
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    database_.throw_damaged("a record is garbled");
  return message;
}

void Store::load(Core& core, Time now) {
  try {
    // A new queue's runs are numbered above any that a node daemon remembers from an older one.
    const int64_t last_run = number("last_run");
    core.restore_last_run(last_run != 0 ? last_run : now * 1000);
    database_.run("SELECT name, record FROM hosts", {}, [&](const Row& row) {
      core.restore_host(std::string(row.bytes(0)), parse<wire::HostRecord>(row.bytes(1)), now);
    });
    database_.run("SELECT id, record FROM runs", {},
                  [&](const Row& row) { core.restore_run(row.integer(0), parse<wire::RunRecord>(row.bytes(1)), now); });
    load_usage(core);
    database_.run("SELECT cluster, proc, ads FROM jobs", {}, [&](const Row& row) {
      const auto procs = parse<wire::ProcAds>(row.bytes(2));
      std::shared_ptr<Cluster> owner = cluster(row.integer(0));
      if (!owner || procs.ads().empty()) database_.throw_damaged("part of a job is missing");
      core.restore_job({row.integer(0), row.integer(1)}, std::move(owner), {procs.ads().begin(), procs.ads().end()},
                       now);
    });
  } catch (const classad::SyntaxError& error) {
    database_.throw_damaged("a job's ad is garbled: " + error.problem());
  }
}

void Store::load_usage(Core& core) {
  database_.run("SELECT name, value FROM numbers", {}, [&](const Row& row) {
    if (!row.bytes(0).starts_with(kUsage)) return;
    const auto uid = static_cast<uid_t>(parse_integer(row.bytes(0).substr(kUsage.size())).value_or(0));
    User& user = core.planner().user(uid);
    user.usage = static_cast<double>(row.integer(1)) / kUsageScale;
    user.usage_at = usage_saved_[uid] = number(std::format("{}{}", kUsageTime, uid));
  });
}

void Store::save_usage(const Core& core) {
  for (const auto& [uid, user] : core.planner().users()) {
    if (user.usage_at == usage_saved_[uid]) continue;
    set_number(std::format("{}{}", kUsage, uid), std::llround(user.usage * kUsageScale));
    set_number(std::format("{}{}", kUsageTime, uid), user.usage_at);
  }
}

void Store::save_jobs(const Core& core) {
  for (const std::shared_ptr<const Cluster>& cluster : core.changes.clusters) {
    wire::ClusterRecord record;
    *record.mutable_account() = pool::credentials_of(cluster->account);
    record.set_ad(cluster->text);
    record.set_token(cluster->token);
    database_.run("INSERT INTO clusters VALUES (?, ?)", {cluster->id, record.SerializeAsString()});
  }
  wire::ProcAds procs;
  for (const JobId id : core.changes.jobs) {
    if (const Job* job = core.find(id)) {
      procs.mutable_ads()->Assign(job->procs.begin(), job->procs.end());
      database_.run("REPLACE INTO jobs VALUES (?, ?, ?)", {id.cluster, id.proc, procs.SerializeAsString()});
    } else {
      database_.run("DELETE FROM jobs WHERE cluster = ? AND proc = ?", {id.cluster, id.proc});
    }
  }
  for (const Finished& job : core.changes.finished) {
    database_.run("INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?)",
                  {job.id.cluster, job.id.proc, job.exit_code, int64_t{job.has_notes}, job.ad});
  }
}

void Store::save(const Core& core) {
  database_.transaction([&] {
    save_jobs(core);
    save_usage(core);
    for (const RunId id : core.changes.runs) {
      const auto key = static_cast<int64_t>(id);
      if (const auto run = core.runs().find(id); run != core.runs().end()) {
        database_.run("REPLACE INTO runs VALUES (?, ?)", {key, core.record_of(run->second).SerializeAsString()});
      } else {
        database_.run("DELETE FROM runs WHERE id = ?", {key});
      }
    }
    if (core.changes.runs.contains(core.last_run())) set_number("last_run", static_cast<int64_t>(core.last_run()));
    for (const HostId id : core.changes.hosts) {
      const Host& host = core.hosts()[id];
      if (host.retired) {
        database_.run("DELETE FROM hosts WHERE name = ?", {host.name()});
      } else {
        database_.run("REPLACE INTO hosts VALUES (?, ?)", {host.name(), host.record.SerializeAsString()});
      }
    }
  });
  for (const auto& [uid, user] : core.planner().users()) usage_saved_[uid] = user.usage_at;
}

void Store::note_last_cluster() {
  ::lseek(counter_.get(), 0, SEEK_SET);
  os::write_all(counter_.get(), std::format("{:<20}\n", last_cluster_));
}

int64_t Store::new_cluster() {
  ++last_cluster_;
  note_last_cluster();
  return last_cluster_;
}

void Store::give_back(int64_t cluster) {
  if (cluster != last_cluster_) return;
  --last_cluster_;
  note_last_cluster();
}

std::shared_ptr<Cluster> Store::read_cluster(int64_t id, Only only) {
  std::shared_ptr<Cluster> found;
  database_.run("SELECT record FROM clusters WHERE id = ?", {id}, [&](const Row& row) {
    const auto record = parse<wire::ClusterRecord>(row.bytes(0));
    const auto ad = std::make_shared<const classad::Ad>(parse_ad(record.ad(), only));
    found = std::make_shared<Cluster>(Cluster{id, pool::account_of(record.account()), ad->string("Owner").value_or(""),
                                              ad, record.ad(), record.token(), record.token().empty()});
  });
  return found;
}

std::shared_ptr<Cluster> Store::cluster(int64_t id) {
  if (!recent_cluster_ || recent_cluster_->id != id) recent_cluster_ = read_cluster(id, nullptr);
  return recent_cluster_;
}

PastJob Store::past_job(const Row& row, std::shared_ptr<Cluster>& owner, Only only) {
  const int64_t id = row.integer(0);
  if (!owner || owner->id != id) owner = only != nullptr ? read_cluster(id, only) : cluster(id);
  if (!owner) database_.throw_damaged("part of a job is missing");
  return {{id, row.integer(1)},
          row.integer(2),
          owner->account.uid,
          parse_ad(row.bytes(3), only, owner->ad),
          static_cast<int>(row.integer(4))};
}

std::vector<PastJob> Store::history(const wire::Selection& selection, int64_t cursor, int64_t most, Only only) {
  std::vector<PastJob> jobs;
  std::shared_ptr<Cluster> owner;
  const auto add = [&](const Row& row) { jobs.push_back(past_job(row, owner, only)); };
  if (selection.cluster() == 0) {
    database_.run(
        "SELECT cluster, proc, position, ad, exit_code FROM history WHERE position < ? ORDER BY position DESC LIMIT ?",
        {cursor, most}, add);
  } else {
    const int64_t last = selection.has_proc() ? std::min(selection.proc(), cursor - 1) : cursor - 1;
    database_.run(
        "SELECT cluster, proc, proc, ad, exit_code FROM history WHERE cluster = ? AND proc BETWEEN ? AND ? "
        "ORDER BY proc DESC LIMIT ?",
        {selection.cluster(), selection.proc(), last, most}, add);
  }
  return jobs;
}

std::vector<PastJob> Store::remarkable(const wire::Selection& selection) {
  std::vector<PastJob> jobs;
  std::shared_ptr<Cluster> owner;
  const auto add = [&](const Row& row) { jobs.push_back(past_job(row, owner)); };
  const int64_t last = selection.has_proc() ? selection.proc() : INT64_MAX;
  database_.run(
      "SELECT cluster, proc, proc, ad, exit_code FROM history WHERE cluster = ? AND proc BETWEEN ? AND ? "
      "AND exit_code != 0 ORDER BY proc LIMIT 1",
      {selection.cluster(), selection.proc(), last}, add);
  database_.run(
      "SELECT cluster, proc, proc, ad, exit_code FROM history WHERE cluster = ? AND proc BETWEEN ? AND ? "
      "AND exit_code = 0 AND has_notes ORDER BY proc LIMIT 10",
      {selection.cluster(), selection.proc(), last}, add);
  return jobs;
}

int64_t Store::failures(int64_t cluster) {
  int64_t count = 0;
  database_.run("SELECT count(*) FROM history WHERE cluster = ? AND exit_code != 0", {cluster},
                [&](const Row& row) { count = row.integer(0); });
  return count;
}

}  // namespace muster::scheduler
