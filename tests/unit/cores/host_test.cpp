#include <filesystem>

#include <gmock/gmock.h>

#include "launcher/hardware/gpus.hpp"
#include "launcher/hardware/hardware.hpp"
#include "launcher/hardware/limits.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/variables/outer_job.hpp"
#include "rank_mapper/core_book.hpp"
#include "rank_mapper/rank_map.hpp"
#include "rank_mapper/text.hpp"

namespace muster {
namespace {

using rank_mapper::CoreBook;
using rank_mapper::format_cpu_list;
using rank_mapper::Topology;

/// Linux numbers every core's first thread before any second one.
constexpr const char* kTwoSocketsWithSmt = "pack:2 numa:1 l3:1 core:4 pu:2(indexes=2*8:1*2)";
constexpr const char* k64Cores = "pack:2 numa:2 l3:2 core:8 pu:1";

Topology synthetic(const char* description) {
  ::setenv("HWLOC_SYNTHETIC", description, 1);
  Topology cpus = hardware::Hardware().cpus();
  ::unsetenv("HWLOC_SYNTHETIC");
  return cpus;
}

std::string take(const char* description, std::initializer_list<int> requests) {
  CoreBook book(synthetic(description));
  std::vector<std::string> jobs;
  for (const int count : requests) jobs.push_back(format_cpu_list(book.take(count)));
  return join(jobs, " ");
}

TEST(SyntheticHost, GivesSiblingsTogetherAndKeepsAJobInOneSocket) {
  EXPECT_EQ(take(kTwoSocketsWithSmt, {4, 6, 4, 2}), "0-1,8-9 4-6,12-14 2-3,10-11 7,15");
}

TEST(SyntheticHost, KeepsAJobInOneCacheOrElseOneNumaNode) {
  EXPECT_EQ(take(k64Cores, {6, 4, 2, 16, 32}), "0-5 8-11 6-7 16-31 32-63");
}

TEST(SyntheticHost, PassesOverOfflineCores) {
  EXPECT_EQ(take("pack:2 core:3 pu:1(indexes=0,2,3,4,5,7)", {3, 3}), "0,2-3 4-5,7");
}

TEST(SyntheticHost, BindsRanksToWholeCoresOfTheirOwn) {
  const rank_mapper::MapHost host{
      .name = "a", .slots = 16, .topology = synthetic(kTwoSocketsWithSmt), .reserved = true};
  rank_mapper::MapRequest request;
  request.programs = {{.ranks = 4}};
  std::vector<std::string> shares;
  for (const auto& rank : rank_mapper::map_ranks(request, {&host, 1}).ranks)
    shares.push_back(format_cpu_list(rank.cpus));
  EXPECT_EQ(join(shares, " "), "0-1,8-9 2-3,10-11 4-5,12-13 6-7,14-15");
}

class Files : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root); }

  std::string write(const std::string& name, std::string_view text) {
    const std::filesystem::path path = root + name;
    std::filesystem::create_directories(path.parent_path());
    os::write_file(path, text);
    return path;
  }

  const std::string root = testing::TempDir() + "muster-" + os::random_hex(10);
};

TEST_F(Files, TheTightestCgroupAboveAProcessLimitsIt) {
  write("/proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\n");
  write("/proc/self/cgroup", "0::/site/pool\n");
  write("/sys/fs/cgroup/site/pool/memory.max", "max\n");
  write("/sys/fs/cgroup/site/pool/cpu.max", "max 100000\n");
  EXPECT_EQ(hardware::read_memory(root).total_mb, 16384);
  EXPECT_FALSE(hardware::read_memory(root).is_short());
  EXPECT_EQ(hardware::cpus_within_quota(64, root), 64);

  write("/sys/fs/cgroup/site/cpu.max", "250000 100000\n");
  write("/sys/fs/cgroup/site/memory.max", "4294967296\n");
  write("/sys/fs/cgroup/site/memory.current", "4294967296\n");
  write("/sys/fs/cgroup/site/memory.stat", "anon 1\ninactive_file 73400320\nactive_file 31457280\n");
  EXPECT_EQ(hardware::cpus_within_quota(64, root), 3);
  EXPECT_EQ(hardware::read_memory(root).total_mb, 4096);
  EXPECT_EQ(hardware::read_memory(root).available_mb, 100);
  EXPECT_TRUE(hardware::read_memory(root).is_short());
}

TEST_F(Files, Version1CgroupsLimitAProcessToo) {
  write("/proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\n");
  write("/proc/self/cgroup", "4:memory:/box\n2:cpu,cpuacct:/box\n0::/\n");
  write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("/sys/fs/cgroup/memory/box/memory.limit_in_bytes", "2147483648\n");
  write("/sys/fs/cgroup/memory/box/memory.usage_in_bytes", "1073741824\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  write("/sys/fs/cgroup/cpu/box/cpu.cfs_quota_us", "200000\n");
  write("/sys/fs/cgroup/cpu/box/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(hardware::cpus_within_quota(64, root), 2);
  EXPECT_EQ(hardware::read_memory(root).total_mb, 2048);
  EXPECT_EQ(hardware::read_memory(root).available_mb, 1024);
}

TEST_F(Files, GpusAreFoundByTheirDriversFiles) {
  EXPECT_THAT(hardware::detect_gpus(root), testing::IsEmpty());
  write("/dev/kfd", "");
  write("/sys/class/kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 64\nsimd_count 0\n");
  write("/sys/class/kfd/kfd/topology/nodes/1/properties", "cpu_cores_count 0\nsimd_count 440\n");
  EXPECT_THAT(hardware::detect_gpus(root), testing::ElementsAre("0"));
  for (const char* name : {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia2", "/dev/nvidia5"}) write(name, "");
  EXPECT_THAT(hardware::detect_gpus(root), testing::ElementsAre("0", "1"));
}

TEST_F(Files, AnOuterJobsSlotWideCountsAreNotTakenForTheUsers) {
  const auto kept_of = [](os::Environment environment) {
    environment.insert({{"OMP_NUM_THREADS", "8"}, {"MKL_NUM_THREADS", "8"}, {"GOMAXPROCS", "3"}});
    variables::remove_slot_wide_thread_variables(environment);
    std::string kept;
    for (const char* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "GOMAXPROCS"})
      kept += environment.contains(name) ? name[0] : '-';
    return kept;
  };
  EXPECT_EQ(kept_of({}), "OMG");
  EXPECT_EQ(kept_of({{"SLURM_CPUS_ON_NODE", "8"}}), "--G");
  EXPECT_EQ(kept_of({{"SLURM_CPUS_ON_NODE", "32"}}), "OMG");
  EXPECT_EQ(kept_of({{"SLURM_CPUS_ON_NODE", "8"}, {"MUSTER_SOCKET", "x"}}), "OMG");
  EXPECT_EQ(kept_of({{"_CONDOR_MACHINE_AD", write("/machine", "ChildCpus = 2\nCpus = 8\n")},
                     {"_CONDOR_JOB_AD", write("/job", "Environment = \"A=b MKL_NUM_THREADS=8\"\n")}}),
            "-MG");
}

}  // namespace
}  // namespace muster
