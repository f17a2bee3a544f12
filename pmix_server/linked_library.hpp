// Which MPI library a program will load, found as the dynamic loader would find it but without running anything.
#pragma once

#include <optional>
#include <string>

namespace muster::pmix_server {

struct LinkedLibrary {
  /// The program names an MPI library itself, such as "libmpi.so.40". Otherwise empty.
  std::string name;
  /// The file that the loader would take for that name, or else for Open MPI's. Empty if there is none.
  std::string path;
};

/// Nothing unless `program` is a dynamically linked executable.
std::optional<LinkedLibrary> linked_mpi_library(const std::string& program, const std::string& library_path);

}  // namespace muster::pmix_server
