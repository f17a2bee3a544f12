#include "pmix_server/linked_library.hpp"

#include <link.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include "rank_mapper/text.hpp"

namespace muster::pmix_server {
namespace {

constexpr const char* kOpenMpiLibrary = "libmpi.so.40";
constexpr size_t kMostDynamicEntries = 4096;

struct Needs {
  std::vector<std::string> libraries;
  std::string rpath;
  std::string runpath;
};

template <typename Item>
std::vector<Item> read_items(std::ifstream& file, uint64_t offset, size_t count) {
  std::vector<Item> items(count);
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(count * sizeof(Item)));
  if (!file) items.clear();
  return items;
}

std::optional<Needs> read_needs(const std::string& program) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(program, ignored)) return std::nullopt;
  std::ifstream file(program, std::ios::binary);
  const auto header = read_items<ElfW(Ehdr)>(file, 0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) return std::nullopt;
  const auto segments = read_items<ElfW(Phdr)>(file, header[0].e_phoff, header[0].e_phnum);
  std::vector<ElfW(Dyn)> entries;
  for (const auto& segment : segments) {
    if (segment.p_type != PT_DYNAMIC) continue;
    entries = read_items<ElfW(Dyn)>(file, segment.p_offset,
                                    std::min(segment.p_filesz / sizeof(ElfW(Dyn)), kMostDynamicEntries));
  }
  std::optional<uint64_t> strings;
  for (const auto& entry : entries) {
    if (entry.d_tag != DT_STRTAB) continue;
    for (const auto& segment : segments) {
      const uint64_t inside = entry.d_un.d_ptr - segment.p_vaddr;
      if (segment.p_type == PT_LOAD && inside < segment.p_filesz) strings = segment.p_offset + inside;
    }
  }
  if (!strings) return std::nullopt;
  Needs needs;
  for (const auto& entry : entries) {
    std::string* text = entry.d_tag == DT_NEEDED    ? &needs.libraries.emplace_back()
                        : entry.d_tag == DT_RPATH   ? &needs.rpath
                        : entry.d_tag == DT_RUNPATH ? &needs.runpath
                                                    : nullptr;
    if (text != nullptr)
      std::getline(file.seekg(static_cast<std::streamoff>(*strings + entry.d_un.d_val)), *text, '\0');
  }
  return needs;
}

/// The cache ends with each library's path as a C string.
std::string find_in_loader_cache(const std::string& name) {
  std::ostringstream contents;
  contents << std::ifstream("/etc/ld.so.cache", std::ios::binary).rdbuf();
  const std::string_view cache = contents.view();
  const size_t found = cache.find('/' + name + '\0');
  if (found == std::string_view::npos) return {};
  return cache.data() + cache.rfind('\0', found) + 1;
}

std::string find_library(const std::string& name, const std::string& folders, const std::string& program) {
  for (std::string_view folder : words(folders, ":")) {
    std::string path = std::string(folder) + "/" + name;
    for (const std::string_view origin : {"$ORIGIN", "${ORIGIN}"}) {
      std::error_code ignored;
      if (path.starts_with(origin)) {
        path.replace(0, origin.size(), std::filesystem::canonical(program, ignored).parent_path());
      }
    }
    if (::access(path.c_str(), R_OK) == 0) return path;
  }
  return find_in_loader_cache(name);
}

}  // namespace

std::optional<LinkedLibrary> linked_mpi_library(const std::string& program, const std::string& library_path) {
  const std::optional<Needs> needs = read_needs(program);
  if (!needs) return std::nullopt;
  LinkedLibrary linked;
  for (const std::string& name : needs->libraries) {
    if (name.starts_with("libmpi.") || name.starts_with("libmpi_") || name.starts_with("libmpich") ||
        name.starts_with("libmpifort.")) {
      linked.name = name;
    }
  }
  const std::string folders = (needs->runpath.empty() ? needs->rpath : "") + ":" + library_path + ":" + needs->runpath;
  linked.path = find_library(linked.name.empty() ? kOpenMpiLibrary : linked.name, folders, program);
  return linked;
}

}  // namespace muster::pmix_server
